// One line makes the garbage. Prints the seconds of collection, and of the whole run.
using System;
using System.Diagnostics;

class Garbage
{
    record Chain(Chain Next, long[] Values);

    static Chain Link(int count)
    {
        Chain chain = null;
        for (int i = 0; i < count; i++)
            chain = new Chain(chain, new long[8]); // the hot line
        return chain;
    }

    static void Main(string[] arguments)
    {
        double seconds = double.Parse(arguments[0]);
        var clock = Stopwatch.StartNew();
        for (int turn = 0; turn < 10 || clock.Elapsed.TotalSeconds < seconds; turn++)
            Link(300000);
        Console.WriteLine($"{GC.GetTotalPauseDuration().TotalSeconds} {clock.Elapsed.TotalSeconds}");
    }
}
