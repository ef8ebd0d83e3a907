package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/client"
)

// kvstore is the RPC of CometBFT's stock application.
type kvstore struct {
	ctx context.Context
	rpc *client.Client
}

// onKVStore measures a new kvstore, which the peers' program runs for as long as a request to it is open.
func onKVStore(measure func(runner, kvstore) (float64, error)) figure {
	return func(r runner, peers *client.Client) (float64, error) {
		running, err := peers.Open(r.ctx, "GET", "/", nil)
		if err != nil {
			return 0, err
		}
		defer running.Close()
		var url string
		if _, err := fmt.Fscanln(running, &url); err != nil {
			return 0, fmt.Errorf("%s gave no kvstore: %w", peers.URL, err)
		}
		k := kvstore{r.ctx, peers.At(url)}
		if err := k.awaitBlocks(); err != nil {
			return 0, err
		}
		return measure(r, k)
	}
}

// awaitBlocks returns once the validators have found each other.
func (k kvstore) awaitBlocks() error {
	for giveUp := time.Now().Add(time.Minute); ; {
		status, err := k.get("/status")
		if status.SyncInfo.Height > 2 {
			return nil
		}
		if time.Now().After(giveUp) || !notify.Wait(k.ctx, nil, 100*time.Millisecond) {
			return errors.Join(errors.New("the kvstore makes no blocks"), err)
		}
	}
}

type rpcResult struct {
	SyncInfo struct {
		Height int64 `json:"latest_block_height,string"`
	} `json:"sync_info"`
	BlockMetas []struct {
		Txs    int64 `json:"num_txs,string"`
		Header struct {
			Time time.Time `json:"time"`
		} `json:"header"`
	} `json:"block_metas"`
}

func (k kvstore) get(target string) (rpcResult, error) {
	var answer struct {
		Result rpcResult `json:"result"`
		Error  *struct {
			Data string `json:"data"`
		} `json:"error"`
	}
	body, err := k.rpc.Do(k.ctx, "GET", target, nil)
	if refused, ok := errors.AsType[*client.Error](err); ok {
		body, err = refused.Body, nil
	}
	if err = errors.Join(err, json.Unmarshal(body, &answer)); err == nil && answer.Error != nil {
		err = errors.New(answer.Error.Data)
	}
	return answer.Result, err
}

func (k kvstore) send(how string) error {
	_, err := k.get(fmt.Sprintf(`/broadcast_tx_%s?tx=%%22%s=%s%%22`, how, rand.Text(), strings.Repeat("x", 73)))
	return err
}

func (k kvstore) commit(int) error { return k.send("commit") }

// rate keeps the mempool full, without waiting for commits, and counts what the blocks took.
func (k kvstore) rate(load Load) (float64, error) {
	before, err := k.get("/status")
	if err != nil {
		return 0, err
	}
	load.Time += 3 * time.Second // its blocks are a second apart, and the first is not counted
	if _, err := load.Run(k.ctx, func(int) error {
		err := k.send("sync")
		if err != nil && (strings.Contains(err.Error(), "full") || strings.Contains(err.Error(), "recheck")) {
			notify.Wait(k.ctx, nil, 100*time.Millisecond)
			return nil
		}
		return err
	}); err != nil {
		return 0, err
	}
	blocks, err := k.get(fmt.Sprint("/blockchain?minHeight=", before.SyncInfo.Height+2))
	metas := blocks.BlockMetas // newest first
	if len(metas) < 2 {
		return 0, errors.Join(err, errors.New("the kvstore made too few blocks"))
	}
	var txs int64
	for _, m := range metas[:len(metas)-1] {
		txs += m.Txs
	}
	return float64(txs) / metas[0].Header.Time.Sub(metas[len(metas)-1].Header.Time).Seconds(), nil
}
