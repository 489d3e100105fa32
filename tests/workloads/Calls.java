/** Spends its time entering and leaving methods, each of which has one caller. */
public class Calls {
    static int[] cells = new int[8];

    static int a3(int x) { return cells[x & 7]++; }
    static int a2(int x) { return a3(x) + 1; }
    static int a1(int x) { return a2(x) + 1; }
    static int b3(int x) { return cells[x & 3]--; }
    static int b2(int x) { return b3(x) + 2; }
    static int b1(int x) { return b2(x) + 2; }

    static void turn() {
        for (int i = 0; i < 1000; i++) cells[0] += a1(i) + b1(i);
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        while (System.nanoTime() < end) turn();
    }
}
