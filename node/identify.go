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
	"github.com/hansa-node/hansa/ledger/refusal"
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
	if err := opts.Recover.prepare(opts); err != nil {
		return err
	}
	if parts.Secrets, err = parts.Home.Secrets(); err != nil {
		return err
	}
	parts.Secrets = parts.Secrets.Live(func(s identity.Secrets) error { return config.WriteJSON(opts.Home, config.KeysFile, s) })
	if parts.OperatorHash, err = parts.Home.OperatorHash(); err != nil {
		return err
	}
	if err := parts.Settings.Check(parts.Secrets); err != nil {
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
	case opts.Recover != nil:
		var welcome gossip.Welcome
		if welcome, err = gossip.Recover(ctx, invite, governance.NewRecovery(opts.Recover.Key, invite.Federation, parts.Secrets.Claim(invite.Federation))); err == nil {
			parts.Genesis, err = enter(parts.DB, invite, welcome)
		} else if refusal.Code(err) == "wrong_recovery_key" || refusal.Code(err) == "not_a_member" {
			err = errors.Join(err, os.Remove(parts.Home.Path(config.KeysFile))) // they were made for that DID and key
		}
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
	grant := governance.Grant{Mode: identity.Observer}
	if len(invite.Grant) > 0 {
		var err error
		if grant, err = invite.Signed().Unverified(); cmp.Or(err, grant.Check()) != nil {
			return nil, fmt.Errorf("the invite is wrong: %w", cmp.Or(err, grant.Check()))
		}
	}
	handshake, err := parts.Settings.Handshake(parts.Secrets, grant.Mode, grant.Scopes).Sign(parts.Secrets.Signing, invite.Federation)
	if err != nil {
		return nil, err
	}
	welcome, err := gossip.Join(ctx, invite, parts.Secrets, handshake)
	if refusal.Code(err) == "invite_needed" && config.WriteJSON(parts.Home, applicationFile, parts.Secrets.Claim(invite.Federation)) == nil {
		err = fmt.Errorf("%w. Or send %s to a member for `hansa propose admit`, and run the same command again once that has passed", err, parts.Home.Path(applicationFile))
	}
	if err != nil {
		return nil, err
	}
	return enter(parts.DB, invite, welcome)
}

const applicationFile = "application.json"

// enter checks a welcome, and notes the member that gave it as the first peer.
func enter(db *store.DB, invite gossip.Invite, welcome gossip.Welcome) (genesis []byte, _ error) {
	if _, err := governance.ParseGenesis(welcome.Genesis, invite.Federation); err != nil {
		return nil, err
	}
	return welcome.Genesis, db.Update(func(w state.Writer) error {
		service.Introduce(w, gossip.Peer{DID: welcome.Node, Transport: invite.Transport})
		gossip.Give(w, welcome.Node, invite.Addrs)
		return nil
	})
}

// Recovery is a member's DID and its offline recovery key.
type Recovery struct {
	DID identity.DID
	Key identity.PrivateKey
}

// prepare gives a new home keys for the member that is recovered.
func (r *Recovery) prepare(opts Options) error {
	switch {
	case r == nil:
		return nil
	case opts.Invite == "":
		return errors.New("a recovery needs --invite, with a contact from any member's `hansa invite --contact`")
	case opts.Home.Has(config.KeysFile):
		if held, err := opts.Home.Secrets(); err != nil || held.DID == r.DID && held.Recovery == identity.RecoveryCommitment(r.Key.Public()) {
			return err
		}
		return fmt.Errorf("%s has another node's keys; recover into a new folder with --home", opts.Home)
	case opts.Home.Has(config.GenesisFile):
		return fmt.Errorf("%s has a node's data already; recover into a new folder with --home", opts.Home)
	}
	secrets, _ := identity.NewSecrets()
	secrets.DID, secrets.Recovery = r.DID, identity.RecoveryCommitment(r.Key.Public())
	return config.WriteJSON(opts.Home, config.KeysFile, secrets)
}
