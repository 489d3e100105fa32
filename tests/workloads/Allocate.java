import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Usage: Allocate ROUNDS KILOBYTES. Waits for a line, then prints each function's bytes. */
public class Allocate {
    static class Point {
        final double x, y;

        Point(double x, double y) {
            this.x = x;
            this.y = y;
        }
    }

    static volatile Object kept;

    static void few(int bytes) {
        for (int i = 0; i < bytes / 32; i++) kept = new Point(i, i);
    }

    static void many(int bytes) {
        for (int i = 0; i < bytes / 64; i++) kept = new long[6];
    }

    static void medium(int bytes) {
        for (int i = 0; i < bytes / 8192; i++) kept = new String[2044];
    }

    static void large(int bytes) {
        kept = new byte[bytes];
    }

    static void compute(int steps) {
        double sum = 0;
        for (int i = 0; i < steps; i++) sum += Math.sin(i);
        kept = sum;
    }

    public static void main(String[] arguments) throws Exception {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        int rounds = Integer.parseInt(arguments[0]), unit = Integer.parseInt(arguments[1]) * 1024;
        String[] names = {"few", "many", "medium", "large"};
        long id = Thread.currentThread().getId();
        long[] totals = new long[names.length];
        System.out.println("ready");
        System.in.read();
        compute(10_000_000);
        for (int round = 0; round < rounds; round++) {
            for (int i = 0; i < names.length; i++) {
                long before = threads.getThreadAllocatedBytes(id);
                int bytes = (int) (unit * (0.5 + Math.random()));
                switch (i) {
                    case 0: few(bytes); break;
                    case 1: many(3 * bytes); break;
                    case 2: medium(2 * bytes); break;
                    default: large(4 * bytes);
                }
                totals[i] += threads.getThreadAllocatedBytes(id) - before;
            }
            compute(unit / 32);
        }
        compute(1_000_000);
        for (int i = 0; i < names.length; i++) System.out.println(names[i] + " " + totals[i]);
    }
}
