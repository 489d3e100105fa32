import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Tasks waits | many COUNT | restless */
public class Tasks {
    interface Body {
        void run() throws Exception;
    }

    static final List<Thread> all = new ArrayList<>();
    static final ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
    static volatile byte[] garbage;

    static void on_queue(BlockingQueue<Integer> queue) throws Exception {
        queue.take();
    }

    static void on_lock(ReentrantLock held) {
        held.lock();
    }

    static void on_timer() throws Exception {
        Thread.sleep(600_000);
    }

    static void on_socket(ServerSocket server) throws Exception {
        server.accept();
    }

    static void on_monitor(Object held) {
        synchronized (held) {
            garbage = null;
        }
    }

    static void on_notify(Object object) throws Exception {
        synchronized (object) {
            object.wait();
        }
    }

    static void inner_a(Semaphore turn) throws Exception {
        turn.acquire();
    }

    static void inner_b(BlockingQueue<Integer> queue) throws Exception {
        queue.take();
    }

    static void outer_a(Semaphore turn) throws Exception {
        inner_a(turn);
    }

    static void outer_b(BlockingQueue<Integer> queue) throws Exception {
        inner_b(queue);
    }

    static void start(String name, Body body) {
        all.add(Thread.ofVirtual().name(name).start(() -> {
            try {
                body.run();
            } catch (Exception error) {
                throw new RuntimeException(error);
            }
        }));
    }

    static void submit(int count) throws Exception {
        var queue = new LinkedBlockingQueue<Integer>();
        var threads = new LinkedBlockingQueue<Thread>();
        for (int i = 0; i < count; i++)
            executor.submit((Callable<?>) () -> {
                threads.put(Thread.currentThread());
                on_queue(queue);
                return null;
            });
        for (int i = 0; i < count; i++)
            all.add(threads.take());
        for (Thread thread : all.subList(all.size() - count, all.size()))
            while (!(LockSupport.getBlocker(thread) instanceof Condition))
                Thread.sleep(10);
        while (all.stream().anyMatch(thread -> thread.getState() == Thread.State.RUNNABLE))
            Thread.sleep(10);
    }

    static void waits(Object monitor) throws Exception {
        var held = new ReentrantLock();
        var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        held.lock();
        start("locker", () -> on_lock(held));
        start("sleeper", () -> on_timer());
        start("server", () -> on_socket(server));
        start("blocked", () -> on_monitor(monitor));
        start("waiter", () -> on_notify(new Object()));
        submit(5);
    }

    static void restless() {
        for (int i = 0; i < 20; i++) {
            var turn = new Semaphore(0);
            var queue = new LinkedBlockingQueue<Integer>(1);
            start("taker", () -> {
                while (true) {
                    outer_a(turn);
                    outer_b(queue);
                }
            });
            start("feeder", () -> {
                while (true) {
                    turn.release();
                    queue.put(1);
                    garbage = new byte[500];
                    Thread.yield();
                }
            });
        }
    }

    public static void main(String[] arguments) throws Exception {
        Object monitor = new Object();
        synchronized (monitor) {
            switch (arguments[0]) {
            case "waits" -> waits(monitor);
            case "many" -> submit(Integer.parseInt(arguments[1]));
            default -> restless();
            }
            System.out.println("ready");
            new CountDownLatch(1).await();
        }
    }
}
