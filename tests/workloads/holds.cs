// Holds 100 MB, prints what its runtime says of the heap, and stays until its input ends.
using System;

class Holds
{
    static readonly byte[][] held = new byte[100000][];

    static void Main()
    {
        for (int i = 0; i < held.Length; i++)
            held[i] = new byte[1000];
        Console.WriteLine(GC.GetTotalMemory(true));
        Console.In.Read();
    }
}
