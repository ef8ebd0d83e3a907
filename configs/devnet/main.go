// Command devnet runs four governors and an observer in Docker. Run it from the
// repository's root:
//
//	go run ./configs/devnet          bring it up, or up again
//	go run ./configs/devnet down     stop it, and keep its data
//	go run ./configs/devnet destroy  stop it, and delete its data
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/hansa-node/hansa/node/devnet/compose"
)

func main() {
	if err := run(strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "devnet:", err)
		os.Exit(1)
	}
}

func run(command string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	p := &compose.Project{Root: ".", Name: "hansa-devnet", Log: os.Stdout}
	if _, err := os.Stat("configs/compose.yaml"); err != nil {
		return errors.New("run this from the repository's root")
	}
	if err := p.Find(ctx); err != nil {
		return err
	}
	switch command {
	case "", "up":
		return up(ctx, p)
	case "down":
		_, err = p.Compose(ctx, "down")
	case "destroy":
		_, err = p.Compose(ctx, "down", "--volumes")
	default:
		err = fmt.Errorf("%q is not a command; use up, down or destroy", command)
	}
	return err
}

func up(ctx context.Context, p *compose.Project) error {
	if err := p.Build(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	operators, err := p.Up(ctx)
	if err != nil {
		return err
	}
	fmt.Print("\nFour governors and an observer are ready.\n\n")
	for i, operator := range operators {
		fmt.Printf("  %-9s %s\n", compose.Services[i], operator.URL)
	}
	fmt.Printf(`
Next:

  %[1]s exec node1 hansa members
  %[1]s exec node1 hansa agent add scout
  %[1]s exec node1 hansa console --public-url %[2]s

Stop it with "go run ./configs/devnet down", or delete it with "destroy".
`, strings.Join(p.Command(), " "), operators[0].URL)
	return nil
}
