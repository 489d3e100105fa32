// Usage: allocate ROUNDS KILOBYTES. Waits for a line, then prints each function's bytes.
using System;
using System.Runtime.CompilerServices;

class Allocate
{
    record Point(double X, double Y);

    static object kept;

    static void Few(int bytes)
    {
        for (int i = 0; i < bytes / 32; i++)
            kept = new Point(i, i);
    }

    static void Many(int bytes)
    {
        for (int i = 0; i < bytes / 64; i++)
            kept = new long[5];
    }

    static void Medium(int bytes)
    {
        for (int i = 0; i < bytes / 32768; i++)
            kept = new string[4096];
    }

    static void Large(int bytes) => kept = new byte[bytes];

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static void Compute(int steps)
    {
        double sum = 0;
        for (int i = 0; i < steps; i++)
            sum += Math.Sin(i);
        kept = sum;
    }

    static void Main(string[] arguments)
    {
        int rounds = int.Parse(arguments[0]), unit = int.Parse(arguments[1]) * 1024;
        Action<int>[] works = { Few, Many, Medium, Large };
        int[] units = { 1, 3, 2, 4 };
        var totals = new long[works.Length];
        Console.WriteLine("ready");
        Console.ReadLine();
        Compute(10_000_000);
        for (int round = 0; round < rounds; round++) {
            for (int i = 0; i < works.Length; i++) {
                long before = GC.GetAllocatedBytesForCurrentThread();
                works[i]((int)(units[i] * unit * (0.5 + Random.Shared.NextDouble())));
                totals[i] += GC.GetAllocatedBytesForCurrentThread() - before;
            }
            Compute(unit / 32);
        }
        Compute(1_000_000);
        for (int i = 0; i < works.Length; i++)
            Console.WriteLine($"{works[i].Method.Name.ToLower()} {totals[i]}");
    }
}
