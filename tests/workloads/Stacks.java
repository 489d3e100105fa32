import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongUnaryOperator;

/** Stacks that are hard to get right, in Java 8. usage: java Stacks SCENE CPU_SECONDS [LIBRARY] */
public class Stacks {
    public static volatile long sink;
    static BooleanSupplier hasTime;
    static long end;

    static native void throughC(Runnable task);

    static void spin() {
        long x = sink;
        for (long i = 0; i < 50_000; i++) x = x * 6364136223846793005L + (x >>> 29);
        sink = x;
    }

    static void callback() {
        while (hasTime.getAsBoolean()) throughC(Stacks::spin);
    }

    /* Parks under frames that are interpreted, compiled, inlined, deoptimised and native. */

    static class Shape {
        int sides() {
            return 3;
        }
    }

    static class Square extends Shape {
        int sides() {
            return 4;
        }
    }

    static Shape shape = new Shape();
    static boolean isWarm;

    static void waitForGood() {
        if (!isWarm) return;
        shape = new Square(); // Loading it invalidates the code that inlined Shape.sides.
        System.out.println("ready");
        LockSupport.parkNanos(60_000_000_000L);
    }

    static void deoptimised() {
        sink += shape.sides();
        throughC(Stacks::waitForGood);
        sink += shape.sides();
    }

    static int größe𝔘(int value) {
        deoptimised();
        return value;
    }

    static void compiled(int value) {
        sink += Optional.of(value).map(each -> größe𝔘(each)).get();
    }

    static void parked() {
        for (int i = 0; ; i++) {
            isWarm = i == 20_000;
            compiled(i & 1);
        }
    }

    /* Makes calls so short that most samples are in prologues, epilogues, stubs and handlers. */

    static long thrower(long x) {
        if (x % 64 == 0) throw FAILURE;
        return x + 1;
    }

    static final RuntimeException FAILURE = new IllegalStateException();
    static final LongUnaryOperator[] STEPS = {
        x -> x + 1, x -> x + "a haystack with a needle".indexOf(needle(x)), Stacks::thrower
    };

    static String needle(long x) {
        return x % 2 == 0 ? "needle" : "hay";
    }

    static long step(long x, int i) {
        try {
            return STEPS[i % STEPS.length].applyAsLong(x);
        } catch (IllegalStateException e) {
            return x + 1;
        }
    }

    static void steps() {
        for (int i = 0; i < 20_000; i++) sink = step(sink, i);
    }

    static void calls() {
        while (hasTime.getAsBoolean()) steps();
    }

    /* The intrinsic for indexOf moves the stack pointer, and keeps the old one in a register. */

    static String haystack = "a needle";

    static void search() {
        for (int i = 0; i < 20_000; i++) sink = haystack.indexOf(needle(i));
    }

    static void searches() {
        while (hasTime.getAsBoolean()) search();
    }

    /* Two classes of the same shape take turns at the same addresses, as does their code. */

    public static class Red implements Runnable {
        public void run() {
            for (long i = 0; i < 1_000_000; i++) sink += 3;
        }
    }

    public static class Tan implements Runnable {
        public void run() {
            for (long i = 0; i < 1_000_000; i++) sink += 5;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static Runnable loadAfresh(String name) throws Exception {
        System.gc();
        java.net.URL file = Stacks.class.getResource("Stacks$" + name + ".class");
        Class<?> loaded = new Loader().define(Files.readAllBytes(Paths.get(file.toURI())));
        return (Runnable) loaded.getConstructor().newInstance();
    }

    static void red() throws Exception {
        loadAfresh("Red").run();
    }

    static void tan() throws Exception {
        loadAfresh("Tan").run();
    }

    static void churn() throws Exception {
        while (hasTime.getAsBoolean()) {
            red();
            tan();
        }
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    /* After each yield, most of a virtual thread's frames are still in the heap. */

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        Thread.yield();
        spin();
    }

    static Thread startVirtual(Runnable task) throws Exception {
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }

    static void virtual() throws Exception {
        startVirtual(() -> {
            while (hasTime.getAsBoolean()) descend(99);
        }).join();
    }

    /* Two kinds of virtual thread make garbage, so the collector keeps moving their frames. */

    static volatile Object garbage;

    static void litter() {
        for (int i = 0; i < 2000; i++) garbage = new long[14];
    }

    static void shortLeaf() {
        litter();
    }

    static void tallLeaf() {
        litter();
    }

    static void shortStem(int depth) {
        if (depth > 0) shortStem(depth - 1);
        else for (int i = 0; i < 8; i++, Thread.yield()) shortLeaf();
    }

    static void tallStem(int depth) {
        if (depth > 0) tallStem(depth - 1);
        else for (int i = 0; i < 8; i++, Thread.yield()) tallLeaf();
    }

    static void crowd() throws Exception {
        Thread[] threads = new Thread[64];
        for (int i = 0; i < threads.length; i++) {
            Runnable climb = i % 2 == 0 ? () -> shortStem(19) : () -> tallStem(29);
            threads[i] = startVirtual(() -> {
                do climb.run();
                while (cpuMilliseconds() < end);
            });
        }
        for (Thread thread : threads) thread.join();
    }

    static long cpuMilliseconds() {
        byte[] line = new byte[1024];
        try (FileInputStream file = new FileInputStream("/proc/self/stat")) {
            String[] fields = new String(line, 0, file.read(line)).split(" ");
            return 10 * (Long.parseLong(fields[13]) + Long.parseLong(fields[14]));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    public static void main(String[] arguments) throws Exception {
        end = cpuMilliseconds() + (long) (Double.parseDouble(arguments[1]) * 1000);
        int[] calls = {0};
        hasTime = () -> ++calls[0] % 16 != 0 || cpuMilliseconds() < end;
        if (arguments.length > 2) System.load(arguments[2]);
        switch (arguments[0]) {
            case "callback": callback(); break;
            case "parked": parked(); break;
            case "calls": calls(); break;
            case "searches": searches(); break;
            case "churn": churn(); break;
            case "virtual": virtual(); break;
            case "crowd": crowd(); break;
            default: throw new IllegalArgumentException(arguments[0]);
        }
    }
}
