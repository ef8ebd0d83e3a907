version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, revive, unconvert]
  settings:
    depguard:
      rules:
        consensus:
          files: ["$all", "!**/ledger/quorum/**", "!**/bench/peers/**"]
          deny:
            - { pkg: github.com/cometbft, desc: only ledger/quorum imports CometBFT }
        storage:
          files: ["$all", "!**/ledger/store/**"]
          deny:
            - { pkg: github.com/dgraph-io/badger, desc: only ledger/store imports Badger }
        network:
          files: ["$all", "!**/gossip/**"]
          deny:
            - { pkg: github.com/libp2p, desc: only gossip imports libp2p }
        # Rules are pure: state and an operation in, a result or a refusal out.
        rules:
          list-mode: strict
          files:
            - "**/governance/**"
            - "**/ledger/covenant/*.go"
            - "**/ledger/credit/**"
            - "**/ledger/heads/*.go"
            - "**/ledger/merkle/*.go"
            - "**/ledger/refusal/*.go"
            - "**/ledger/state/*.go"
            - "**/memory/receipt/handoff/*.go"
            - "!$test"
          allow:
            - bytes
            - cmp
            - crypto/sha256
            - encoding/binary
            - encoding/hex
            - errors
            - fmt
            - iter
            - maps
            - math$
            - math/big
            - math/bits
            - regexp
            - slices
            - strconv
            - strings
            - time
            - unicode
            - github.com/fxamacker/cbor/v2
            - github.com/go-json-experiment/json
            - github.com/hashicorp/golang-lru/v2
            - github.com/klauspost/compress/s2
            - golang.org/x/mod/sumdb/tlog
            - github.com/hansa-node/hansa/governance
            - github.com/hansa-node/hansa/identity
            - github.com/hansa-node/hansa/ledger/covenant
            - github.com/hansa-node/hansa/ledger/credit
            - github.com/hansa-node/hansa/ledger/heads
            - github.com/hansa-node/hansa/ledger/merkle
            - github.com/hansa-node/hansa/ledger/refusal
            - github.com/hansa-node/hansa/ledger/state$
    forbidigo:
      forbid:
        - { pattern: '^time\.(Now|Since|Until|After|AfterFunc|Tick|NewTimer|NewTicker|Local)$', msg: rules read no clock }
        - { pattern: '^identity\.(NewKey|NewSecrets|NewToken|NewBox)$', msg: rules use no randomness }
        - { pattern: '^time\.Sleep$', msg: wait on a condition }
    errcheck:
      check-type-assertions: false
      exclude-functions: [crypto/rand.Read, github.com/hansa-node/hansa/node/nodetest.Refused]
    misspell:
      ignore-rules: [titel]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-return
        - name: exported
        - name: package-comments
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        text: "rules (read|use) no"
        path-except: '^(governance(/\w+)?|ledger/(covenant|credit(/task)?|heads|merkle|refusal|state)|memory/receipt/handoff)/\w+\.go$'
      - linters: [forbidigo]
        text: "rules (read|use) no"
        path: '_test\.go$'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hansa-node/hansa]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
