// Each kind of method that .NET runs, on the way to Spin. It needs the SDK's compiler.
// usage: dotnet features.dll (generic | async | dynamic | churn | memory) SECONDS
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop;

public struct Price : IComparable<Price>
{
    public int CompareTo(Price other) => (int)(Features.Spin(20000) & 1);
}

public class Shelf<T>
{
    public class Row
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static long Count<U>(T item, U other) => Features.Spin(20000) + 1;
    }
}

public static class Features
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Spin(long n)
    {
        long x = n;
        while (n-- > 0) x = x * 31 + (x >> 7); // the hot line
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Even(long n) => Spin(n) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Odd(long n) => Spin(n) + 2;

    static async Task<long> Fetch()
    {
        await Task.Yield();
        return Spin(2000000) + 1; // after the await
    }

    static Func<long> Emit(string name, string callee)
    {
        var method = new DynamicMethod(name, typeof(long), null, typeof(Features));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I8, 500000L);
        code.Emit(OpCodes.Call, typeof(Features).GetMethod(callee));
        code.Emit(OpCodes.Ldc_I8, 1L);
        code.Emit(OpCodes.Add);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long>>();
    }

    // Dynamic methods are freed, and their addresses reused. A callee determines its caller.
    static void Churn(int number)
    {
        string callee = number % 7 % 2 == 0 ? "Even" : "Odd";
        Emit("Calls" + callee, callee)();
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    static Func<long, long> LoadFromMemory() =>
        Assembly.Load(System.IO.File.ReadAllBytes(typeof(Features).Assembly.Location))
            .GetType("Shop.Features").GetMethod("Even").CreateDelegate<Func<long, long>>();

    static void Main(string[] arguments)
    {
        var end = TimeSpan.FromSeconds(double.Parse(arguments[1], CultureInfo.InvariantCulture));
        Func<long> emitted = Emit("Emitted", "Even");
        Func<long, long> loaded = LoadFromMemory();
        Console.WriteLine("ready");
        Process self = Process.GetCurrentProcess();
        end += self.TotalProcessorTime;
        for (int number = 0; number % 16 > 0 || self.TotalProcessorTime < end; number++)
        {
            if (arguments[0] == "generic")
            {
                new List<Price>(new Price[40]).Sort();
                for (int turn = 0; turn < 100; turn++) Shelf<string>.Row.Count("", 1.5);
            }
            else if (arguments[0] == "async") Fetch().Wait();
            else if (arguments[0] == "dynamic") emitted();
            else if (arguments[0] == "churn") Churn(number);
            else loaded(1000000);
        }
    }
}
