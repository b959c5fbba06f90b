package main

import (
	"context"
	"errors"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

type franzClient struct {
	brokers            []string
	transactionalID    string
	producer, consumer *kgo.Client
	// Offsets can join a transaction only through a session, whose one client does both jobs.
	session     *kgo.GroupTransactSession
	stopPolling func()
}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func (f *franzClient) options(more ...kgo.Opt) []kgo.Opt {
	return append(withFranzSecurity(more), kgo.SeedBrokers(f.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// The defaults are durable already.
func (f *franzClient) startProducer(c command) (err error) {
	if f.producer != nil {
		f.producer.Close()
	}
	options := f.options()
	if c.Codec != "" {
		options = append(options, kgo.ProducerBatchCompression(franzCodecs[c.Codec]))
	}
	if f.transactionalID = c.TransactionalID; c.TransactionalID != "" {
		options = append(options, kgo.TransactionalID(c.TransactionalID))
	}
	f.producer, err = kgo.NewClient(options...)
	return err
}

func (f *franzClient) startConsumer(c command) (err error) {
	options := f.options(kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topic))
	if c.Isolation == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if c.Kip848 {
		options = append(options, kgo.ServerSideBalancer())
	}
	if c.Transactional {
		options = append(options, kgo.TransactionalID(f.transactionalID))
		if f.session, err = kgo.NewGroupTransactSession(options...); err != nil {
			return err
		}
		f.producer.Close()
		f.producer, f.consumer = f.session.Client(), f.session.Client()
	} else if f.consumer, err = kgo.NewClient(options...); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	f.stopPolling = func() { cancel(); <-stopped }
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			printFetches(f.consumer.PollFetches(ctx))
		}
	}()
	return nil
}

func printFetches(fetches kgo.Fetches) {
	fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
	fetches.EachRecord(func(record *kgo.Record) {
		headers := [][2]string{}
		for _, header := range record.Headers {
			headers = append(headers, [2]string{header.Key, string(header.Value)})
		}
		printRecord(record.Partition, record.Offset, record.Key, record.Value, headers)
	})
}

func (f *franzClient) send(c command) (int64, error) {
	var records []*kgo.Record
	for _, r := range c.Records {
		record := &kgo.Record{Topic: c.Topic, Partition: c.Partition, Key: bytesOf(r.Key), Value: bytesOf(r.Value)}
		for _, header := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		records = append(records, record)
	}
	err := f.producer.ProduceSync(context.Background(), records...).FirstErr()
	return records[0].Offset, err
}

func (f *franzClient) guessVersion() (string, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "driver", "1"
	versions, err := request.RequestWith(context.Background(), f.producer)
	if err != nil {
		return "", err
	}
	return kversion.FromApiVersionsResponse(versions).VersionGuess(), nil
}

func (f *franzClient) begin() error {
	if f.session == nil {
		return f.producer.BeginTransaction()
	}
	f.stopPolling() // A session must not be polled while it begins or ends.
	return f.session.Begin()
}

func (f *franzClient) end(commit bool) error {
	if f.session == nil {
		return f.producer.EndTransaction(context.Background(), kgo.TransactionEndTry(commit))
	}
	committed, err := f.session.End(context.Background(), kgo.TransactionEndTry(commit))
	if err == nil && committed != commit {
		return errors.New("the session aborted instead")
	}
	return err
}

func (f *franzClient) close() (err error) {
	if f.consumer != nil {
		f.stopPolling()
		if f.session == nil {
			err = f.consumer.CommitUncommittedOffsets(context.Background())
		}
		f.consumer.Close()
	}
	if f.producer != nil && f.session == nil {
		f.producer.Close()
	}
	return err
}
