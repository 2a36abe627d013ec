// The server that runtimes.py describes, with a goroutine for each connection.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

const (
	modulus    = 2147483647
	multiplier = 48271
	keyRange   = 4096
	probes     = 8
)

type node struct {
	key         int64
	left, right *node
}

func insert(n *node, key int64) *node {
	switch {
	case n == nil:
		return &node{key, nil, nil}
	case key < n.key:
		return &node{n.key, insert(n.left, key), n.right}
	case key > n.key:
		return &node{n.key, n.left, insert(n.right, key)}
	}
	return n
}

func isMissing(n *node, key int64) (missing bool) {
	defer func() { missing = recover() != nil }()
	for n.key != key {
		if key < n.key {
			n = n.left
		} else {
			n = n.right
		}
	}
	return false
}

func digest(n *node, sum int64) int64 {
	if n == nil {
		return sum
	}
	return digest(n.right, (digest(n.left, sum)*multiplier+n.key)%modulus)
}

func answer(seed int64, count int) string {
	nextKey := func() int64 {
		seed = seed * multiplier % modulus
		return seed % keyRange
	}
	var root *node
	for i := 0; i < count; i++ {
		root = insert(root, nextKey())
	}
	misses := 0
	for i := 0; i < probes; i++ {
		if isMissing(root, nextKey()) {
			misses++
		}
	}
	return fmt.Sprintln(digest(root, 0), misses)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func serve(client net.Conn) {
	defer client.Close()
	for lines := bufio.NewScanner(client); lines.Scan(); {
		var seed int64
		var count int
		_, err := fmt.Sscan(lines.Text(), &seed, &count)
		check(err)
		_, err = fmt.Fprint(client, answer(seed, count))
		check(err)
	}
}

func accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		check(err)
		go serve(client)
	}
}

func main() {
	ending := make(chan os.Signal, 1)
	signal.Notify(ending, syscall.SIGTERM)
	listener, err := net.Listen("unix", os.Args[1])
	check(err)
	go accept(listener)
	fmt.Println("ready")
	<-ending
}
