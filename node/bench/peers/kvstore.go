package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cometbft/cometbft/config"
	"github.com/cometbft/cometbft/libs/log"
	"github.com/cometbft/cometbft/node"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/privval"
	"github.com/cometbft/cometbft/types"
)

const validators = 4

func freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// serveKVStore answers each request with the RPC of a new kvstore, which runs while that request
// stays open. An idle one still makes blocks, and would slow whatever is measured beside it.
func serveKVStore(dir string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		home, err := os.MkdirTemp(dir, "kvstore-")
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		defer os.RemoveAll(home)
		url, wait, err := startKVStore(r.Context(), home)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprintln(w, url)
		_ = http.NewResponseController(w).Flush() // if the caller has gone, the validators end
		wait()
	}
}

// startKVStore runs CometBFT's stock kvstore on four validators, each a process, and returns the first one's RPC.
func startKVStore(ctx context.Context, dir string) (url string, wait func(), err error) {
	genesis := types.GenesisDoc{ChainID: "bench", GenesisTime: time.Now(), ConsensusParams: types.DefaultConsensusParams()}
	var homes []*config.Config
	var peers, listen, rpc []string
	for i := range validators {
		c := config.DefaultConfig().SetRoot(filepath.Join(dir, fmt.Sprint("node", i)))
		config.EnsureRoot(c.RootDir)
		key, err := p2p.LoadOrGenNodeKey(c.NodeKeyFile())
		if err != nil {
			return "", nil, err
		}
		signer := privval.LoadOrGenFilePV(c.PrivValidatorKeyFile(), c.PrivValidatorStateFile())
		genesis.Validators = append(genesis.Validators, types.GenesisValidator{PubKey: signer.Key.PubKey, Power: 10})
		homes, listen, rpc = append(homes, c), append(listen, freeAddress()), append(rpc, freeAddress())
		peers = append(peers, p2p.IDAddressString(key.ID(), listen[i]))
	}
	self, err := os.Executable()
	var children []*exec.Cmd
	for i, c := range homes {
		cmd := exec.CommandContext(ctx, self, "-kvstore-node", c.RootDir, listen[i], rpc[i], strings.Join(peers, ","))
		cmd.Stderr = os.Stderr
		if err = errors.Join(err, genesis.SaveAs(c.GenesisFile()), cmd.Start()); err != nil {
			return "", nil, err
		}
		children = append(children, cmd)
	}
	return "http://" + rpc[0], func() {
		for _, cmd := range children {
			_ = cmd.Wait() // they are killed when ctx ends
		}
	}, nil
}

// runValidator changes only the addresses from the defaults.
func runValidator(ctx context.Context, home string) error {
	c := config.DefaultConfig().SetRoot(home)
	c.ProxyApp = "kvstore"
	c.P2P.ListenAddress, c.RPC.ListenAddress, c.P2P.PersistentPeers = "tcp://"+flag.Arg(0), "tcp://"+flag.Arg(1), flag.Arg(2)
	c.P2P.AllowDuplicateIP, c.P2P.AddrBookStrict, c.P2P.PexReactor = true, false, false
	n, err := node.DefaultNewNode(c, log.NewNopLogger())
	if err != nil {
		return err
	}
	if err := n.Start(); err != nil {
		return err
	}
	<-ctx.Done()
	return n.Stop()
}
