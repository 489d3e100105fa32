// Holds 100 MB, prints what its runtime says of the heap, and stays until its input ends.
public class Holds {
    static byte[][] held = new byte[100000][1000];

    public static void main(String[] arguments) throws Exception {
        System.gc();
        System.out.println(Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory());
        System.in.read();
    }
}
