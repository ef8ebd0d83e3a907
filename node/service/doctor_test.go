package service

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/version"
)

func problems(checks []api.Check) string {
	var found []string
	for _, c := range checks {
		if c.Grade != api.Pass && c.Advice != "" {
			found = append(found, fmt.Sprint(c.Name, ":", c.Grade))
		}
	}
	return strings.Join(found, " ")
}

func TestTheDoctorNamesWhatIsWrongWithPeers(t *testing.T) {
	for want, change := range map[string]func([]peerView){
		"":                                  func([]peerView) {},
		"peers:warn quorum:warn":            func(p []peerView) { p[0].reached = false },
		"peers:warn peers:warn quorum:fail": func(p []peerView) { p[0].reached, p[1].reached = false, false },
		"clock:warn clock:fail":             func(p []peerView) { p[0].skew, p[1].skew = 10*time.Second, -2*time.Minute },
		"version:warn":                      func(p []peerView) { p[2].Version = "v0.0.1" },
		"ledger:warn":                       func(p []peerView) { p[2].Height = 1000 },
	} {
		well := peerView{Member: governance.Member{Mode: identity.Governor}, about: about{Version: version.String()}, reached: true}
		peers := []peerView{well, well, well}
		if change(peers); problems(peerChecks(peers, 4, 1)) != want {
			t.Errorf("got %q, want %q", problems(peerChecks(peers, 4, 1)), want)
		}
	}
}

func TestTheDoctorNoticesAReadableKey(t *testing.T) {
	home := config.Home(t.TempDir())
	if err := home.Write(config.KeysFile, nil); err != nil || strings.Contains(problems(HomeChecks(home)), "files") {
		t.Fatal(err, HomeChecks(home))
	}
	if err := os.Chmod(home.Path(config.KeysFile), 0o644); err != nil || !strings.Contains(problems(HomeChecks(home)), "files:fail") {
		t.Error(err, HomeChecks(home))
	}
}
