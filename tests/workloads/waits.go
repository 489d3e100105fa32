// Waits in each way that holds a thread, and prints the seconds that each took.
package main

import (
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	child := exec.Command("sleep", "0.3")
	child.Start()
	start := time.Now()
	child.Wait() // child
	fmt.Println("child", time.Since(start).Seconds())

	ends := make([]int, 2)
	syscall.Pipe(ends)
	time.AfterFunc(300*time.Millisecond, func() { syscall.Close(ends[1]) })
	start = time.Now()
	syscall.Read(ends[0], make([]byte, 1)) // pipe
	fmt.Println("pipe", time.Since(start).Seconds())

	time.Sleep(300 * time.Millisecond)
}
