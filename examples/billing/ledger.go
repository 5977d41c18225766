package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/winnow/winnow"
)

// The store holds three kinds of key:
//
//	click/ID           the click has been charged
//	owed/ADVERTISER    cents
//	offset/LOG         how many bytes of the log have been billed

// A click is a line of a log. It may be delivered again, in any log.
type click struct {
	id, advertiser string
	cents          int64
}

func parseClick(line string) (c click, err error) {
	if _, err := fmt.Sscanln(line, &c.id, &c.advertiser, &c.cents); err != nil {
		return c, fmt.Errorf("the line %q is not an id, an advertiser and cents: %w", line, err)
	}
	return c, nil
}

func offsetKey(log string) []byte { return []byte("offset/" + filepath.Base(log)) }

// billLog charges the clicks from where it last stopped, and calls billed after each.
func billLog(db *winnow.DB, log string, billed func()) (err error) {
	offset, err := number(db.Get(offsetKey(log)))
	if err != nil {
		return err
	}
	file, err := os.Open(log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; billed() {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) { // a line without its end is still being written
			return nil
		} else if err != nil {
			return err
		}
		c, err := parseClick(line)
		if err != nil {
			return err
		}
		offset += int64(len(line))
		// The click's mark, its charge and the offset are all stored, or none is.
		err = db.Update(func(tx *winnow.Tx) error {
			return errors.Join(chargeOnce(tx, c), tx.Put(offsetKey(log), strconv.AppendInt(nil, offset, 10)))
		})
		if err != nil {
			return err
		}
	}
}

func chargeOnce(tx *winnow.Tx, c click) error {
	first, err := tx.PutIfAbsent([]byte("click/"+c.id), nil)
	if err != nil || !first {
		return err
	}
	account := []byte("owed/" + c.advertiser)
	cents, err := number(tx.Get(account))
	if err != nil {
		return err
	}
	return tx.Put(account, strconv.AppendInt(nil, cents+c.cents, 10))
}

// number reads the result of a Get, where a missing key is 0.
func number(value []byte, err error) (int64, error) {
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(value), 10, 64)
}
