// Waits in each way beside an idle pool, and prints the seconds that each took.
using System;
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

class Waits
{
    static readonly Stopwatch clock = new Stopwatch();

    static void Took(string kind)
    {
        double seconds = clock.Elapsed.TotalSeconds;
        Console.WriteLine($"{kind} {seconds}");
    }

    static void Main()
    {
        Task.Run(() => {}).Wait();

        clock.Restart();
        Thread.Sleep(300); // sleep
        Took("sleep");

        var none = new SemaphoreSlim(0);
        clock.Restart();
        none.Wait(300); // lock
        Took("lock");

        var server = new TcpListener(IPAddress.Loopback, 0);
        server.Start();
        var client = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        client.Connect(server.LocalEndpoint);
        var peer = server.AcceptSocket();
        using var timer = new Timer(_ => peer.Send(new byte[1]), null, 300, Timeout.Infinite);
        clock.Restart();
        client.Receive(new byte[1]); // network
        Took("network");

        var child = Process.Start("sleep", "0.3");
        clock.Restart();
        child.WaitForExit(); // child
        Took("child");
    }
}
