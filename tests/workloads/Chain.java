/** A known chain: main > level1 > level2 > level3 > level4. usage: java Chain SECONDS */
public class Chain {
    static long level4(long x) {
        for (long i = 0; i < 100_000; i++) x = x * 6364136223846793005L + (x >>> 29) + i;
        return x;
    }

    static long level3(long x) {
        return level4(x) + 3;
    }

    static long level2(long x) {
        return level3(x) + 2;
    }

    static long level1(long x) {
        return level2(x) + 1;
    }

    public static void main(String[] arguments) {
        long x = 1, end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        System.out.println("ready");
        while (System.nanoTime() < end) x = level1(x);
        if (x == 0) System.out.println(x);
    }
}
