import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;

/** The server that runtimes.py describes, with a thread for each connection. */
final class TreeServer {
    private static final long MODULUS = 2147483647;
    private static final long MULTIPLIER = 48271;
    private static final long KEY_RANGE = 4096;
    private static final int PROBES = 8;

    private record Node(long key, Node left, Node right) {}

    private static Node insert(Node node, long key) {
        if (node == null) {
            return new Node(key, null, null);
        }
        if (key < node.key) {
            return new Node(node.key, insert(node.left, key), node.right);
        }
        return key == node.key ? node : new Node(node.key, node.left, insert(node.right, key));
    }

    private static boolean isMissing(Node node, long key) {
        try {
            while (node.key != key) {
                node = key < node.key ? node.left : node.right;
            }
            return false;
        } catch (NullPointerException fellOff) {
            return true;
        }
    }

    private static long digest(Node node, long sum) {
        if (node == null) {
            return sum;
        }
        return digest(node.right, (digest(node.left, sum) * MULTIPLIER + node.key) % MODULUS);
    }

    private static String answer(long seed, int count) {
        Node root = null;
        for (int i = 0; i < count; i++) {
            seed = seed * MULTIPLIER % MODULUS;
            root = insert(root, seed % KEY_RANGE);
        }
        int misses = 0;
        for (int i = 0; i < PROBES; i++) {
            seed = seed * MULTIPLIER % MODULUS;
            misses += isMissing(root, seed % KEY_RANGE) ? 1 : 0;
        }
        return digest(root, 0) + " " + misses + "\n";
    }

    private static void serve(SocketChannel client) {
        try (BufferedReader in =
                        new BufferedReader(Channels.newReader(client, StandardCharsets.UTF_8));
                Writer out = Channels.newWriter(client, StandardCharsets.UTF_8)) {
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                String[] words = line.split(" ");
                out.write(answer(Long.parseLong(words[0]), Integer.parseInt(words[1])));
                out.flush();
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    public static void main(String[] arguments) throws IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        listener.bind(UnixDomainSocketAddress.of(arguments[0]));
        System.out.println("ready");
        while (true) {
            SocketChannel client = listener.accept();
            new Thread(() -> serve(client)).start();
        }
    }
}
