import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.util.function.LongUnaryOperator;

/**
 * Keeps HotSpot compiling: each round defines a class anew, gets it hot on one kind of value, and then
 * gives it other kinds, which throws its code away. Prints a checksum.
 */
public final class Churn {
    private static final int CALLS = 20_000;

    interface Item {
        long weight();
    }

    record Light(int index) implements Item {
        public long weight() {
            return index;
        }
    }

    record Heavy(int index) implements Item {
        public long weight() {
            return index * 7L + 1;
        }
    }

    record Pair(Item left, Item right) implements Item {
        public long weight() {
            return left.weight() - right.weight();
        }
    }

    static Item[] items = new Item[200];

    static final class Total implements LongUnaryOperator {
        public long applyAsLong(long seed) {
            long sum = seed;
            for (Item item : items) {
                sum = item.weight() % 3 == 0 ? sum + item.weight() : (sum * 3 + seed) % 65521;
            }
            return sum;
        }
    }

    private static Item make(int kind, int index) {
        return switch (index % (kind + 1)) {
            case 0 -> new Light(index);
            case 1 -> new Heavy(index);
            default -> new Pair(new Heavy(index), new Light(kind));
        };
    }

    public static void main(String[] arguments) throws Exception {
        byte[] code;
        try (InputStream file = Churn.class.getResourceAsStream("Churn$Total.class")) {
            code = file.readAllBytes();
        }
        long checksum = 0;
        for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
            Class<?> fresh = MethodHandles.lookup().defineHiddenClass(code, true).lookupClass();
            var total = (LongUnaryOperator) fresh.getDeclaredConstructor().newInstance();
            for (int kind = 0; kind < 3; kind++) {
                for (int index = 0; index < items.length; index++) {
                    items[index] = make(kind, index);
                }
                for (int call = 0; call < CALLS; call++) {
                    checksum = (checksum + total.applyAsLong(call)) % 1_000_003;
                }
            }
        }
        System.out.println(checksum);
    }
}
