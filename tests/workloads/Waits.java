// Waits in each way beside an idle pool, and prints the seconds that each took.
import java.net.*;
import java.util.concurrent.*;

public class Waits {
    static long start;

    static void took(String kind) {
        long end = System.nanoTime();
        System.out.println(kind + " " + (end - start) / 1e9);
    }

    public static void main(String[] arguments) throws Exception {
        ThreadPoolExecutor pool = (ThreadPoolExecutor)Executors.newFixedThreadPool(8);
        pool.prestartAllCoreThreads();

        start = System.nanoTime();
        Thread.sleep(300); // sleep
        took("sleep");

        Semaphore none = new Semaphore(0);
        start = System.nanoTime();
        none.tryAcquire(300, TimeUnit.MILLISECONDS); // lock
        took("lock");

        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
        client.setSoTimeout(300);
        start = System.nanoTime();
        try {
            client.getInputStream().read(); // network
        } catch (SocketTimeoutException expected) {
            took("network");
        }

        Process child = new ProcessBuilder("sh", "-c", "read go; exec sleep 0.3").start();
        child.getOutputStream().close();
        start = System.nanoTime();
        child.waitFor(); // child
        took("child");
        pool.shutdown();
    }
}
