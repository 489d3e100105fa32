// tasks waits | many COUNT | restless
package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

//go:noinline
func on_channel(channel chan int) { <-channel }

//go:noinline
func on_lock(held *sync.Mutex) { held.Lock() }

//go:noinline
func on_timer() { time.Sleep(time.Hour) }

//go:noinline
func on_pipe(end *os.File) { end.Read(make([]byte, 1)) }

//go:noinline
func work(depth int) int {
	var room [16]int
	if depth == 0 {
		return 0
	}
	room[depth%16] = work(depth - 1)
	return room[3]
}

//go:noinline
func inner_a(channel chan int) { <-channel; work(90) }

//go:noinline
func inner_b(channel chan int) { channel <- 1; work(7) }

//go:noinline
func outer_a(channel chan int) { inner_a(channel) }

//go:noinline
func outer_b(channel chan int) { inner_b(channel) }

func take_turns(channel chan int) {
	for {
		outer_a(channel)
		outer_b(channel)
	}
}

var garbage []byte

func feed(channel chan int) {
	for {
		channel <- 1
		<-channel
		garbage = make([]byte, 500)
	}
}

// By the runtime's own account.
func await_rest(count int) {
	for text := make([]byte, 1000*(count+20)); ; time.Sleep(10 * time.Millisecond) {
		runtime.GC()
		if all := text[:runtime.Stack(text, true)]; !bytes.Contains(all, []byte("[runnable")) &&
			!bytes.Contains(all, []byte("[syscall")) {
			return
		}
	}
}

func main() {
	count, channel := 5, make(chan int)
	switch os.Args[1] {
	case "many":
		count, _ = strconv.Atoi(os.Args[2])
	case "waits":
		var held sync.Mutex
		held.Lock()
		end, other, _ := os.Pipe()
		defer other.Close()
		go on_lock(&held)
		go on_timer()
		go on_pipe(end)
	case "restless":
		for count = 20; count > 0; count-- {
			channel := make(chan int)
			go take_turns(channel)
			go feed(channel)
		}
	}
	for i := 0; i < count; i++ {
		go on_channel(channel)
	}
	if count > 0 {
		await_rest(count)
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
