import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Busy threads whose names start alike. Each prints its id and its name, and never ends. */
public class Named {
    static volatile Object sink;

    static void work() {
        try {
            Path id = Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName();
            byte[] line = (id + " " + Thread.currentThread().getName() + "\n").getBytes("UTF-8");
            System.out.write(line);
            System.out.flush();
        } catch (java.io.IOException error) {
            throw new RuntimeException(error);
        }
        while (true)
            sink = new int[64];
    }

    public static void main(String[] arguments) throws Exception {
        String[] names = {"pool-1-thread-1", "pool-1-thread-12", "pool-1-thread-13", "short",
                          "caf\u00e9 au lait, s'il vous pla\u00eet", "\u7dda\u7a0b with a long name"};
        for (String name : names)
            new Thread(Named::work, name).start();
    }
}
