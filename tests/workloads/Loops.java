/** Loops SECONDS: counted loops that C2 inlines, with few of its records in them or none. */
public class Loops {
    static final int[] NUMBERS = new int[600];
    static long sink;

    static class Matrix {
        final double[][] rows = new double[30][30];

        public double trace() {
            double sum = 0;
            for (int i = 0; i < rows.length; i++)
                for (int j = 0; j < rows.length; j++) sum += rows[i][j] * rows[j][i];
            return sum;
        }
    }

    static int hash(int[] values) {
        int sum = 0;
        for (int i = 0; i < values.length; i++) sum = sum * 31 + values[i];
        return sum;
    }

    static long shift(long x) {
        for (int i = 0; i < 200; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L + i;
        return x;
    }

    static long multiply(long x) {
        for (int i = 0; i < 900; i++) x = x * 6364136223846793005L + (x >> 9);
        return x;
    }

    static long both(long x) {
        x = shift(x) + multiply(x);
        for (int i = 0; i < 150; i++) x = x * x + i;
        return x;
    }

    static int count(String text, char wanted) {
        int count = 0;
        for (int i = 0; i < text.length(); i++) if (text.charAt(i) == wanted) count++;
        return count;
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        Matrix matrix = new Matrix();
        String text = String.join("", java.util.Collections.nCopies(200, "abcde"));
        for (long turn = 0; System.nanoTime() < end || turn < 200_000; turn++) {
            sink += both(sink + 1);
            sink += hash(NUMBERS);
            sink += matrix.trace();
            sink += count(text, 'c');
        }
    }
}
