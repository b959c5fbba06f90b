// The Go clients, behind the commands of tests/compat/driver.py.
//
// Usage: driver franz-go|sarama BOOTSTRAP
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
)

type content struct {
	Key     *string     `json:"key"`
	Value   *string     `json:"value"`
	Headers [][2]string `json:"headers"`
}

type command struct {
	Do, Codec, Group, Topic, Isolation string
	TransactionalID                    string `json:"transactional_id"`
	Durable, Transactional, Kip848     bool
	Partition                          int32
	Records                            []content
}

type client interface {
	startProducer(command) error
	startConsumer(command) error
	send(command) (firstOffset int64, err error)
	begin() error
	end(commit bool) error
	close() error
}

func bytesOf(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func textOf(bytes []byte) *string {
	if bytes == nil {
		return nil
	}
	return new(string(bytes))
}

var output sync.Mutex

func printLine(line any) {
	output.Lock()
	defer output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
		log.Fatal(err)
	}
}

func printRecord(partition int32, offset int64, key, value []byte, headers [][2]string) {
	printLine(struct {
		Partition int32 `json:"partition"`
		Offset    int64 `json:"offset"`
		content
	}{partition, offset, content{textOf(key), textOf(value), headers}})
}

func obey(driven client, c command, reply map[string]any) (err error) {
	switch c.Do {
	case "producer":
		return driven.startProducer(c)
	case "consumer":
		return driven.startConsumer(c)
	case "send":
		reply["offset"], err = driven.send(c)
		return err
	case "begin":
		return driven.begin()
	case "commit", "abort":
		return driven.end(c.Do == "commit")
	case "guess":
		reply["version"], err = driven.(*franzClient).guessVersion()
		return err
	case "close":
		return driven.close()
	}
	return fmt.Errorf("no command is called %q", c.Do)
}

func main() {
	brokers := strings.Split(os.Args[2], ",")
	driven := map[string]client{
		"franz-go": &franzClient{brokers: brokers},
		"sarama":   &saramaClient{brokers: brokers, consumed: map[int32]int64{}},
	}[os.Args[1]]

	for input := json.NewDecoder(os.Stdin); ; {
		var c command
		if err := input.Decode(&c); err != nil {
			log.Fatal(err)
		}
		reply := map[string]any{}
		if err := obey(driven, c, reply); err != nil {
			reply["error"] = err.Error()
		}
		printLine(reply)
		if c.Do == "close" {
			return
		}
	}
}
