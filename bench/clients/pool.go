// Go's database/sql with go-sql-driver/mysql, which checks for a closed socket before it reuses a connection.
package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func secret(key string) string { return string(must(os.ReadFile(filepath.Join(os.Args[1], key)))) }

func think() { time.Sleep(time.Duration(2000+rand.Intn(28000)) * time.Microsecond) }

func now() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func request(db *sql.DB, key int64) error {
	insert := fmt.Sprintf("INSERT INTO requests VALUES (%d)", key)
	if os.Args[3] == "autocommit" {
		_, err := db.Exec(insert)
		return err
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err = tx.Exec(insert); err != nil {
		return err
	}
	think()
	if _, err = tx.Exec("DO 1"); err != nil {
		return err
	}
	return tx.Commit()
}

func outcome(err error) string {
	var server *mysql.MySQLError
	if err == nil {
		return "ok"
	} else if errors.As(err, &server) {
		return fmt.Sprint(server.Number)
	}
	return strings.ReplaceAll(err.Error(), " ", "-")
}

func main() {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.TLSConfig = "tcp", os.Args[2]+":"+secret("port"), "skip-verify"
	config.User, config.Passwd, config.DBName = secret("username"), secret("password"), secret("database")
	db := sql.OpenDB(must(mysql.NewConnector(config)))
	db.SetMaxIdleConns(8)
	var keys atomic.Int64
	var stopping atomic.Bool
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for !stopping.Load() {
				key, start := keys.Add(1), now()
				result := outcome(request(db, key))
				fmt.Printf("%d %f %f %s\n", key, start, now(), result)
				think()
			}
		})
	}
	must(io.ReadAll(os.Stdin))
	stopping.Store(true)
	workers.Wait()
}
