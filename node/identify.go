package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/hansa-node/hansa/configs"
	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/service"
)

// identify loads the node's keys and federation. The first run makes the one, and founds or joins the other.
func (n *Node) identify(ctx context.Context, parts *service.Parts, opts Options) (err error) {
	var invite gossip.Invite
	if opts.Invite != "" {
		if invite, err = gossip.ParseInvite(opts.Invite); err != nil {
			return err
		}
	}
	if parts.Secrets, err = parts.Home.Secrets(); err != nil {
		return err
	}
	if parts.OperatorToken, err = parts.Home.OperatorToken(); err != nil {
		return err
	}
	if err := parts.Settings.Handshake(parts.Secrets, identity.Observer, nil).Check(); err != nil {
		return err
	}
	parts.Genesis, err = os.ReadFile(parts.Home.Path(config.GenesisFile))
	if n.First = errors.Is(err, fs.ErrNotExist); !n.First {
		if err != nil {
			return err
		}
		if ours := identity.Sum(parts.Genesis); opts.Invite != "" && ours != invite.Federation {
			return fmt.Errorf("the invite is for federation %s, and the node in %s is in %s; give a new node its own folder with --home", invite.Federation, parts.Home, ours)
		}
		return bindStore(parts)
	}
	switch {
	case parts.Home.Has(config.BlocksDir):
		err = fmt.Errorf("%s is missing; copy it from any member", parts.Home.Path(config.GenesisFile))
	case opts.Invite != "":
		parts.Genesis, err = join(ctx, parts, invite)
	default:
		parts.Genesis, err = found(parts.Secrets, opts)
	}
	if err != nil {
		return err
	}
	if err := parts.Home.Write(config.GenesisFile, parts.Genesis); err != nil {
		return err
	}
	return bindStore(parts)
}

type owner struct {
	Federation identity.ID  `json:"federation"`
	Node       identity.DID `json:"node"`
}

var ownerRow = state.NewLocal[owner]("owner")

// bindStore refuses a store that was made with another genesis or other keys.
func bindStore(parts *service.Parts) error {
	ours := owner{identity.Sum(parts.Genesis), parts.Secrets.DID}
	return parts.DB.Update(func(w state.Writer) error {
		stored, bound := ownerRow.Get(w, "")
		switch {
		case !bound:
			ownerRow.Put(w, "", ours)
		case stored.Federation != ours.Federation:
			return fmt.Errorf("the genesis in %s is of federation %s, and the data there is of %s; restore the file from any member", parts.Home, ours.Federation, stored.Federation)
		case stored.Node != ours.Node:
			return fmt.Errorf("the keys in %s are those of %s, and the data there is that of %s", parts.Home, ours.Node, stored.Node)
		}
		return nil
	})
}

func found(secrets identity.Secrets, opts Options) ([]byte, error) {
	params, credits := opts.Params, *cmp.Or(opts.Credits, new(int64(governance.DefaultCredits)))
	if credits < 0 || credits > identity.MaxAmount {
		return nil, fmt.Errorf("the opening credits must be from 0 to %d", int64(identity.MaxAmount))
	}
	if params == (governance.Params{}) {
		params = governance.DefaultParams()
	}
	if err := params.Check(); err != nil {
		return nil, err
	}
	return identity.Marshal(governance.Genesis{
		Format: governance.GenesisFormat, Time: time.Now().UTC(), Founder: secrets.Claim(identity.ID{}),
		Constitution: governance.ConstitutionHash(configs.Constitution), Params: params, Credits: credits,
	})
}

func join(ctx context.Context, parts *service.Parts, invite gossip.Invite) ([]byte, error) {
	grant, err := invite.Signed().Unverified()
	if err == nil {
		err = grant.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("the invite is wrong: %w", err)
	}
	handshake, err := parts.Settings.Handshake(parts.Secrets, grant.Mode, grant.Scopes).Sign(parts.Secrets.Signing, invite.Federation)
	if err != nil {
		return nil, err
	}
	welcome, err := gossip.Join(ctx, invite, parts.Secrets, handshake)
	if err != nil {
		return nil, err
	}
	if _, err := governance.ParseGenesis(welcome.Genesis, invite.Federation); err != nil {
		return nil, err
	}
	return welcome.Genesis, introduce(parts.DB, gossip.Peer{DID: grant.Issuer, Transport: invite.Transport}, invite.Addrs)
}

func introduce(db *store.DB, peer gossip.Peer, addrs []string) error {
	return db.Update(func(w state.Writer) error {
		service.Introduce(w, peer)
		gossip.Give(w, peer.DID, addrs)
		return nil
	})
}
