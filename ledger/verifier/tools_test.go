package verifier_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/nodetest"
)

var tools = sync.OnceValue(func() verifier.Set { return verifier.WithTools(context.Background(), nil) })

func need(t *testing.T, name string) verifier.Set {
	t.Helper()
	t.Parallel()
	nodetest.Need(t, name, tools().Missing[name])
	return tools()
}

const cartTests = `import unittest
from decimal import Decimal
from solution import Cart, OutOfStock, median, sort_in_place

class Test(unittest.TestCase):
    def test_median(self):
        self.assertEqual(median([3, 1, 2]), 2)
        self.assertAlmostEqual(median((1, 2)), 1.5)

    def test_empty(self):
        with self.assertRaises(ValueError):
            median([])

    def test_in_place(self):
        items = [2, 1]
        sort_in_place(items)
        self.assertEqual(items, [1, 2])

    def test_cart(self):
        cart = Cart()
        cart.add("tea", price=Decimal("2.50"))
        self.assertIsInstance(cart, Cart)
        self.assertEqual((len(cart), list(cart), cart.prices), (1, ["tea"], {"tea": Decimal("2.5")}))
        self.assertRaises(OutOfStock, cart.add, "gold", 1)

if __name__ == "__main__":
    unittest.main()
`

const cartSolution = `import dataclasses, statistics
print("noise on standard output")
class OutOfStock(LookupError): pass
def median(xs): return statistics.median(xs)
def sort_in_place(xs): xs.sort()
@dataclasses.dataclass
class Cart:
    prices: dict = dataclasses.field(default_factory=dict)
    def add(self, name, price):
        if name == "gold": raise OutOfStock(name)
        self.prices[name] = price
    def __len__(self): return len(self.prices)
    def __iter__(self): return iter(self.prices)
`

func limited(source string, cpu int) string {
	return fmt.Sprintf(`{"source":%q,"cpu_seconds":%d,"memory_mb":128}`, source, cpu)
}

func TestPythonRunsRealTests(t *testing.T) {
	set := need(t, verifier.Python)
	judgeAll(t, set, verifier.Python, cartTests, outputs{
		cartSolution: "",
		strings.ReplaceAll(cartSolution, "\n", "\r\n"):                     "",
		strings.Replace(cartSolution, "statistics.median", "max", 1):       "Test.test_median: AssertionError: 3 != 2",
		strings.Replace(cartSolution, "xs.sort()", "return sorted(xs)", 1): "1 of 4 tests failed",
		"def median(:": "SyntaxError",
		"":             "cannot import name 'Cart'",
	})
	refuseAll(t, set, verifier.Python, outputs{"def test(:": "not Python", "x = 1": "no tests", limited(cartTests, 1000): "cpu_seconds"})
}

func TestPythonCannotFakeAPassOrDoHarm(t *testing.T) {
	set := need(t, verifier.Python)
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("secret"), 0o644); err != nil {
		t.Fatal(err)
	}
	wrong := strings.Replace(cartSolution, "statistics.median", "max", 1)
	judgeAll(t, set, verifier.Python, limited(cartTests, 1), outputs{
		"import os; os._exit(0)":                                                   "It exited",
		cartSolution + "import sys; sys.exit()":                                    "It exited",
		wrong + "import unittest; unittest.TestCase.assertEqual = lambda *a: None": "import the test library",
		wrong + "import os\nfor fd in range(1, 9):\n try: os.write(fd, b'{\"passed\":true}\\n')\n except OSError: pass": "nonsense",
		wrong + "class Any:\n def __eq__(self, other): return True\ndef median(xs): return Any()":                       "test_median",
		wrong + "class SkipTest(Exception): pass\ndef median(xs): raise SkipTest()":                                     "test_median",
		cartSolution + "while True: pass":                                "CPU time",
		cartSolution + "import time; time.sleep(1000)":                   "waited",
		cartSolution + "x = bytearray(1 << 30)":                          "MemoryError",
		cartSolution + "import os\ntry: os.fork()\nexcept OSError: pass": "os.fork",
		cartSolution + "try: open('/etc/passwd')\nexcept OSError: pass":  "read or write /etc/passwd",
		cartSolution + fmt.Sprintf("open(%q)", secret):                   "FileNotFoundError",
		cartSolution + "open('spec.py')":                                 "FileNotFoundError",
		cartSolution + "import socket; socket.socket()":                  "socket",
	})
}

func TestTypeScript(t *testing.T) {
	set := need(t, verifier.TypeScript)
	const spec = `import { total } from "./solution"; const n: number = total([{ price: 1 }]);`
	const good = "export const total = (items: { price: number }[]): number => items.reduce((sum, i) => sum + i.price, 0);\n"
	const bad = "const x: number = 'one';\n"
	judgeAll(t, set, verifier.TypeScript, spec, outputs{
		good + "export const unit = { name: 'EUR' } satisfies { name: string };": "",
		good + bad: "solution.ts(2,7): error TS2322",
		"export function total(items) { return 0 }":       "TS7006",
		"export const total = (items: object[]) => 'one'": "spec.ts(1,",
		"// @ts-nocheck\n" + good + bad:                   "Line 1 has @ts-nocheck",
		good + "/* @TS-IGNORE */\n" + bad:                 "Line 2",
		good + "// @ts-expect-error\n" + bad:              "switches checking off",
		"/// <reference no-default-lib='true'/>\n" + good: "<reference",
		"\xff\xfe/\x00/\x00":                              "UTF-8",
		good + "import { x } from '/etc/passwd';":         "TS2307",
	})
	refuseAll(t, set, verifier.TypeScript, outputs{"const = ;": "not TypeScript"})
}

// The external verifier is a script that tries, with no harness in its way, what the sandbox must prevent.
const probeScript = `#!/usr/bin/python3
import json, os, socket, time
def tries(act):
    try: act()
    except (OSError, MemoryError): return False
    return True
def swarm():
    for _ in range(100):
        if os.fork() == 0: time.sleep(60); os._exit(0)
if not os.path.exists("output"):
    print(json.dumps({"verdict": "valid" if open("spec").read() else "invalid", "reason": "it is empty"}))
else:
    port, path = open("spec").read().split()
    acts = {"connect": lambda: socket.create_connection(("127.0.0.1", int(port))), "read": lambda: open(path), "write": lambda: open("/task/x", "w"),
            "fill": lambda: open("/tmp/x", "wb", 0).writelines(bytes(1 << 20) for _ in range(64)), "swarm": swarm, "hog": lambda: bytearray(1 << 30),
            "nothing": lambda: None, "crash": os.abort}
    print(json.dumps({"verdict": "valid"} if tries(acts[open("output").read()]) else {"verdict": "invalid", "reason": "prevented"}), flush=True)
    os._exit(0)
`

func TestAnExternalVerifierIsPinnedAndSandboxed(t *testing.T) {
	need(t, verifier.Python)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	script := filepath.Join(t.TempDir(), "probe")
	interpreter, _ := filepath.EvalSymlinks("/usr/bin/python3")
	if err := os.WriteFile(script, []byte(probeScript), 0o755); err != nil {
		t.Fatal(err)
	}
	external, err := verifier.External{Name: "probe", Command: script, CPUSeconds: 10, MemoryMB: 128, Mounts: []string{"/usr/bin/python3", "/usr/lib/" + filepath.Base(interpreter)}}.Pin()
	if err != nil {
		t.Fatal(err)
	}
	set := verifier.WithTools(t.Context(), []verifier.External{external})
	spec := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port, " ", script)
	judgeAll(t, set, "probe", spec, outputs{"nothing": "", "connect": "prevented", "read": "prevented", "write": "prevented", "fill": "prevented", "swarm": "prevented", "hog": "prevented"})
	refuseAll(t, set, "probe", outputs{"": "it is empty"})
	if got, _ := set.Check(t.Context(), "probe", []byte(spec), []byte("crash")); got.Verdict != verifier.Inconclusive {
		t.Errorf("a crash: %+v", got)
	}
	if err := os.WriteFile(script, []byte(probeScript+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if changed := verifier.WithTools(t.Context(), []verifier.External{external}); changed.Version("probe") != "" {
		t.Error("a command that changed is still offered")
	}
}

func TestWithNoSandboxToolsAreNotOffered(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	set := verifier.WithTools(t.Context(), nil)
	got, err := set.Check(t.Context(), verifier.Python, []byte(cartTests), []byte(cartSolution))
	if len(set.Names()) != 3 || err != nil || got.Verdict != verifier.Inconclusive {
		t.Errorf("%v are offered, and Python gives %+v, %v", set.Names(), got, err)
	}
}
