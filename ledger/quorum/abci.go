package quorum

import (
	"context"
	"log/slog"
	"time"

	abci "github.com/cometbft/cometbft/abci/types"
	"github.com/cometbft/cometbft/libs/log"
)

// abciApp presents an [App] to CometBFT.
type abciApp struct {
	abci.BaseApplication
	app App
}

func (a abciApp) Info(context.Context, *abci.RequestInfo) (*abci.ResponseInfo, error) {
	height, hash := a.app.Last()
	return &abci.ResponseInfo{LastBlockHeight: height, LastBlockAppHash: hash[:]}, nil
}

func (a abciApp) InitChain(context.Context, *abci.RequestInitChain) (*abci.ResponseInitChain, error) {
	_, hash := a.app.Last()
	return &abci.ResponseInitChain{AppHash: hash[:]}, nil
}

func (a abciApp) PrepareProposal(_ context.Context, req *abci.RequestPrepareProposal) (*abci.ResponsePrepareProposal, error) {
	return &abci.ResponsePrepareProposal{Txs: a.app.Propose(req.Height, req.Time)}, nil
}

func (a abciApp) ProcessProposal(_ context.Context, req *abci.RequestProcessProposal) (*abci.ResponseProcessProposal, error) {
	if time.Until(req.Time) < clockTolerance && a.app.Check(req.Time, req.Txs) {
		return &abci.ResponseProcessProposal{Status: abci.ResponseProcessProposal_ACCEPT}, nil
	}
	return &abci.ResponseProcessProposal{Status: abci.ResponseProcessProposal_REJECT}, nil
}

func (a abciApp) FinalizeBlock(_ context.Context, req *abci.RequestFinalizeBlock) (*abci.ResponseFinalizeBlock, error) {
	hash, updates, err := a.app.Execute(req.Height, req.Time, req.Txs)
	res := &abci.ResponseFinalizeBlock{AppHash: hash[:]}
	for range req.Txs {
		res.TxResults = append(res.TxResults, &abci.ExecTxResult{}) // results are in the app's own log
	}
	for _, u := range updates {
		seat := int64(power)
		if u.Remove {
			seat = 0
		}
		res.ValidatorUpdates = append(res.ValidatorUpdates, abci.Ed25519ValidatorUpdate(u.Key[:], seat))
	}
	return res, err
}

func (a abciApp) Commit(context.Context, *abci.RequestCommit) (*abci.ResponseCommit, error) {
	return &abci.ResponseCommit{}, a.app.Commit()
}

// logger keeps CometBFT's errors. Its other lines, several for each block, tell an operator nothing.
type logger struct{ log *slog.Logger }

func (logger) Debug(string, ...any)     {}
func (logger) Info(string, ...any)      {}
func (logger) Warn(string, ...any)      {}
func (l logger) With(...any) log.Logger { return l }

func (l logger) Error(msg string, keyvals ...any) {
	level := slog.LevelDebug // late votes and the like, which consensus gets over by itself
	if msg == "CONSENSUS FAILURE!!!" {
		level = slog.LevelError
	}
	l.log.Log(context.Background(), level, "consensus: "+msg, keyvals...)
}
