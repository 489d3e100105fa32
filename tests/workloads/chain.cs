// Known chain: Level1 > Level2 > Level3 > Level4, or Sort > qsort > Compare > Level4.
// Once optimised, only some of them keep a frame pointer.
// usage: dotnet chain.dll [callback | exceptions | faults | library] SECONDS
using System;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Chain
{
    delegate int Comparison(IntPtr left, IntPtr right);

    // Microseconds of CPU time, so that a busy machine gives as many samples as an idle one.
    [DllImport("libc")]
    static extern long clock();

    [DllImport("libc")]
    static extern void qsort(int[] items, UIntPtr count, UIntPtr size, Comparison compare);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Level4(long n)
    {
        long x = n;
        while (n-- > 0)
            x = x * 31 + (x >> 7);
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Level3(long n) => Level4(n) + Level4(n + 1) + Level4(n + 2);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Level2(long n) => Level3(n) + 2;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Level1(long n) => Level2(n) + Level2(n + 1) + Level2(n + 2);

    static int Compare(IntPtr left, IntPtr right) => (int)(Level4(20000) & 1);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sort() => qsort(new int[16], (UIntPtr)16, (UIntPtr)sizeof(int), Compare);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw<T>(T value) => throw new InvalidOperationException(value.ToString());

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Catch()
    {
        try { Throw(1); }
        catch (InvalidOperationException) { Level1(20000); }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Fault(string text) => text.Length;

    static void Main(string[] arguments)
    {
        double seconds = double.Parse(arguments[arguments.Length - 1], CultureInfo.InvariantCulture);
        Console.WriteLine("ready");
        for (double end = clock() + 1e6 * seconds; clock() < end;)
        {
            if (arguments[0] == "callback")
                Sort();
            else if (arguments[0] == "exceptions")
                Catch();
            else if (arguments[0] == "faults")
                try { Fault(null); } catch (NullReferenceException) { }
            else if (arguments[0] == "library")
                Array.Sort((Array)new int[100000], (Array)new string[100000]);
            else
                Level1(20000); // the plain chain
        }
    }
}
