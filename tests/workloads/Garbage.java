import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** One line makes the garbage. Prints the seconds of collection, and of the whole run. */
public class Garbage {
    static class Link {
        final Link next;
        final long[] values;

        Link(Link next, long[] values) {
            this.next = next;
            this.values = values;
        }
    }

    static Link link(int count) {
        Link chain = null;
        for (int i = 0; i < count; i++) {
            chain = new Link(chain, new long[8]); // the hot line
        }
        return chain;
    }

    static Link link(String count) {
        return link(Integer.parseInt(count));
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0]));
        for (int turn = 0; turn < 20 || System.nanoTime() < end; turn++) link("200000");
        long collecting = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans())
            collecting += collector.getCollectionTime();
        long elapsed = ManagementFactory.getRuntimeMXBean().getUptime();
        System.out.println(collecting / 1e3 + " " + elapsed / 1e3);
    }
}
