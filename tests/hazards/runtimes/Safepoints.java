import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;

/**
 * The JVM writes and patches code, finds null pointers and stack overflows by their faults, and
 * collects only once every thread has reached a safepoint.
 */
final class Safepoints {
    // The offsets of support/page.h.
    private static final int PAGE_END_TIME = 0;
    private static final int PAGE_ROUNDS = 8;
    private static final int PAGE_BYTES = 16;

    private static final int LINKS = 5000;
    private static final long SMALL_STACK_BYTES = 1 << 18;

    private record Link(Link next, int value) {}

    private Safepoints() {}

    private static void check(boolean condition, String complaint) {
        if (!condition) {
            System.err.println(complaint);
            Runtime.getRuntime().halt(1);
        }
    }

    private static Link makeList() {
        Link list = null;
        for (int value = 1; value <= LINKS; value++) {
            list = new Link(list, value);
        }
        return list;
    }

    private static void checkList(Link list) {
        int sum = 0;
        try {
            for (Link link = list; ; link = link.next()) {
                sum += link.value();
            }
        } catch (NullPointerException end) {
            check(sum == LINKS * (LINKS + 1) / 2, "a list is damaged");
        }
    }

    private static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    private static void overflowStack() {
        try {
            check(descend(0) < 0, "an endless recursion ended");
        } catch (StackOverflowError expected) {
            checkList(makeList());
        }
    }

    private static void collect() {
        Link kept = makeList();
        WeakReference<Link> dropped = new WeakReference<>(makeList());
        while (!dropped.refersTo(null)) {
            checkList(makeList());
        }
        checkList(kept);
    }

    private static ByteBuffer mapPage() throws IOException {
        try (RandomAccessFile input = new RandomAccessFile("/proc/self/fd/0", "rw")) {
            return input.getChannel()
                    .map(FileChannel.MapMode.READ_WRITE, 0, PAGE_BYTES)
                    .order(ByteOrder.nativeOrder());
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        ByteBuffer page = mapPage();
        System.out.println("must-trace libjvm.so");
        for (long rounds = 1; page.getLong(PAGE_END_TIME) != 0; rounds++) {
            Thread other = new Thread(null, Safepoints::overflowStack, "deep", SMALL_STACK_BYTES);
            other.start();
            collect();
            other.join();
            page.putLong(PAGE_ROUNDS, rounds);
        }
        System.out.println("passed");
    }
}
