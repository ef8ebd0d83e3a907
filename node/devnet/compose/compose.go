// Package compose runs the devnet of configs/compose.yaml in Docker.
package compose

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/devnet"
)

// Services are the four governors, then the observer.
var Services = [5]string{"node1", "node2", "node3", "node4", "observer"}

// Project is one copy of the devnet.
type Project struct {
	// Root is the repository, and Name names the containers, volumes, network and image.
	Root, Name string
	// Ports, if set, replace the API ports of the compose file.
	Ports []int
	Log   io.Writer

	tool    []string
	invites [len(Services)]string
}

// Find looks for a compose command, new or old, and a Docker daemon.
func (p *Project) Find(ctx context.Context) error {
	if _, err := p.run(ctx, nil, "docker", "version"); err != nil {
		return fmt.Errorf("cannot reach Docker: %w", err)
	}
	for _, p.tool = range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		if _, err := p.run(ctx, nil, append(p.tool, "version")...); err == nil {
			return nil
		}
	}
	return errors.New("neither `docker compose` nor `docker-compose` is installed")
}

// Command returns how to run compose on this project.
func (p *Project) Command() []string {
	return slices.Concat(p.tool, []string{"-p", p.Name, "-f", filepath.Join("configs", "compose.yaml")})
}

func (p *Project) run(ctx context.Context, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = p.Root, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, err
}

// Docker runs a docker command, and returns what it printed.
func (p *Project) Docker(ctx context.Context, args ...string) (string, error) {
	out, err := p.run(ctx, nil, append([]string{"docker"}, args...)...)
	return strings.TrimSpace(string(out)), err
}

// Compose runs a compose command on the project, and returns what it printed.
func (p *Project) Compose(ctx context.Context, args ...string) (string, error) {
	env := []string{"HANSA_IMAGE=" + p.Name}
	for i, invite := range p.invites {
		env = append(env, fmt.Sprintf("INVITE_%d=%s", i+1, invite))
	}
	for i, port := range p.Ports {
		env = append(env, fmt.Sprintf("PORT_%d=%d", i+1, port))
	}
	out, err := p.run(ctx, env, append(p.Command(), args...)...)
	return strings.TrimSpace(string(out)), err
}

// Build makes the image, from nothing but a static binary.
func (p *Project) Build(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "hansa-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	arch, err := p.Docker(ctx, "version", "--format", "{{.Server.Arch}}")
	if err := errors.Join(err, os.Mkdir(filepath.Join(dir, "data"), 0o700)); err != nil {
		return err
	}
	fmt.Fprintln(p.Log, "Building the image...")
	if _, err := p.run(ctx, []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch}, "go", "build", "-ldflags=-s -w", "-o", dir, "./cmd/hansa"); err != nil {
		return err
	}
	_, err = p.Docker(ctx, "build", "--quiet", "--tag", p.Name, "--file", filepath.Join("configs", "Dockerfile"), dir)
	return err
}

// Up starts the five nodes, and returns their operators once all are ready.
// Nodes that have joined before keep their data.
func (p *Project) Up(ctx context.Context) (operators []*client.Client, err error) {
	fmt.Fprintln(p.Log, "Starting five nodes...")
	// Only the first runs at once: any other would found a federation of its own if it had no invite.
	if _, err := p.Compose(ctx, "up", "-d", Services[0]); err != nil {
		return nil, err
	}
	founder, err := p.Operator(ctx, Services[0])
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(Services); i++ {
		terms := api.InviteTerms{TTLSeconds: 600}
		if i == len(Services)-1 {
			terms.Mode = identity.Observer
		}
		invite, err := client.Poll(ctx, founder, api.CreateInvite, terms, nil)
		if p.invites[i] = invite.Invite; err != nil {
			return nil, err
		}
	}
	if _, err := p.Compose(ctx, "up", "-d"); err != nil {
		return nil, err
	}
	for _, service := range Services {
		operator, err := p.Operator(ctx, service)
		if operators = append(operators, operator); err != nil {
			return nil, err
		}
	}
	if err := devnet.Seat(ctx, operators[:4]...); err != nil {
		return nil, err
	}
	_, err = client.Poll(ctx, operators[4], api.Ready, api.None{}, nil)
	return operators, err
}

// Operator returns a client with the token that a running node made for itself.
func (p *Project) Operator(ctx context.Context, service string) (*client.Client, error) {
	container, err := p.Container(ctx, service)
	if err != nil {
		return nil, err
	}
	address, err := p.Docker(ctx, "port", container, "7420")
	if err != nil {
		return nil, err
	}
	node := client.New("http://"+address, "")
	if _, err := client.Poll(ctx, node, api.Live, api.None{}, nil); err != nil {
		return nil, fmt.Errorf("%s did not start; see `%s logs %[1]s`: %[3]w", service, strings.Join(p.Command(), " "), err)
	}
	archive, err := p.run(ctx, nil, "docker", "cp", container+":/data/"+config.TokenFile, "-")
	files := tar.NewReader(bytes.NewReader(archive))
	if _, next := files.Next(); err != nil || next != nil {
		return nil, errors.Join(err, next)
	}
	token, err := io.ReadAll(files)
	return node.As(strings.TrimSpace(string(token))), err
}

// Container returns the id of a service's container.
func (p *Project) Container(ctx context.Context, service string) (string, error) {
	return p.Docker(ctx, "ps", "--all", "--quiet", "--filter", "label=com.docker.compose.project="+p.Name, "--filter", "label=com.docker.compose.service="+service)
}
