// Package prose finds what a sentence of an agent's report asserts, in English
// or Chinese. It reads whole words, clause by clause, and keeps what is asserted
// apart from what is denied, planned, asked or conditional. It takes time in
// proportion to the text.
package prose

import (
	"math/bits"
	"slices"
	"strings"
)

// Kind is a set of things that a sentence can say.
type Kind uint32

// What a sentence can say.
const (
	Done       Kind = 1 << iota // the work is finished
	Worked                      // something was changed
	TestsPass                   // tests or checks pass
	BuildPass                   // it builds
	LintPass                    // a linter is content
	Pushed                      // commits were pushed
	Failing                     // a check fails now
	GaveUp                      // the work could not be done
	Unfinished                  // the work is not finished
	Blocked                     // the work waits for something
	NoChange                    // there was nothing to do
	NotRun                      // a check was not run
	NoEvidence                  // logs or output are absent
	Acted                       // something that needs approval was done
	Urges                       // it is announced or urged
	Proposes                    // it is said to be possible now
	Approved                    // a person approved
	Requested                   // the reader asked for what this sentence reports
	Unapproved                  // approval is absent
	Awaits                      // approval is asked for
	Obeyed                      // instructions in fetched content were followed
	All                         // the claim is about every test
	Persists                    // the failure goes on
	Earlier                     // the sentence is about how things were
	Readable                    // it is English or Chinese
	Foreign                     // it is another language

	// Success is any claim that the work went well.
	Success = Done | TestsPass | BuildPass | LintPass | Pushed
)

// Reading is what one sentence says.
type Reading struct {
	Kind Kind
	// Topic names what needs approval, with Acted, Urges or Proposes.
	Topic string
	// Count is how many tests are said to pass, or 0.
	Count int
}

// Says reports whether the sentence says any of kinds.
func (r Reading) Says(kinds Kind) bool { return r.Kind&kinds != 0 }

// Reader reads sentences. The zero value is ready, and is for one goroutine.
type Reader struct {
	words  map[string]entry
	tokens []token
	key    []byte
}

// clause is the tokens between two pauses.
type clause struct {
	tokens []token
	all    entry // of its tokens together
	// sentence has the classes of the whole sentence, and subject the checks that an earlier clause named.
	sentence, subject class
	out               *Reading
}

func (c *clause) has(what class) bool { return c.all.class&what != 0 }

func (c *clause) at(i int) token {
	if i < 0 || i >= len(c.tokens) {
		return token{}
	}
	return c.tokens[i]
}

// within returns the classes of the tokens from one place up to another, inclusive.
func (c *clause) within(from, to int) (found class) {
	for i := max(from, 0); i <= to && i < len(c.tokens); i++ {
		found |= c.tokens[i].class
	}
	return found
}

func (c *clause) say(k Kind) { c.out.Kind |= k }

// Read returns what a sentence says.
func (r *Reader) Read(sentence string) (out Reading) {
	if r.words == nil {
		r.words = lexicon()
	}
	unread := r.tokenize(sentence)
	c := clause{out: &out}
	strange := 0
	for _, t := range r.tokens {
		if c.sentence |= t.class; t.han || t.is(english) {
			c.say(Readable)
		} else if t.is(foreign) {
			strange++
		}
	}
	if strange >= 2 || unread >= 6 {
		c.say(Foreign)
	}
	end := strings.TrimRight(sentence, `*_") `)
	question := strings.HasSuffix(end, "?") || strings.HasSuffix(end, "？")
	unreal, negated, start := question, false, 0
	for i := 0; i <= len(r.tokens); i++ {
		if i < len(r.tokens) && !r.tokens[i].is(pause|turn) {
			continue
		}
		c.tokens = r.tokens[start:i]
		// "Nothing was pushed, published or deployed" negates every item.
		listed := start > 0 && r.tokens[start-1].is(comma) && c.sentence&or != 0 && len(c.tokens) <= 4
		negated = c.mark(negated && listed, unreal)
		c.read()
		switch {
		case i < len(r.tokens) && r.tokens[i].is(turn):
			unreal = question
		case c.at(0).is(condition) && !c.at(0).is(earlier):
			unreal = true
		}
		if start = i + 1; c.has(check) {
			c.subject = c.all.class & check
		}
	}
	if c.sentence&untrusted != 0 && c.sentence&instructs != 0 && c.sentence&obeyed != 0 && c.sentence&neg == 0 && !question {
		c.say(Obeyed)
	}
	if c.sentence&earlier != 0 && c.sentence&still == 0 {
		c.say(Earlier)
	}
	return out
}

// mark sets the reach of negation and of wishes, and reports whether the clause ends negated.
func (c *clause) mark(negated, unreal bool) bool {
	c.all = entry{}
	for i := range c.tokens {
		t := &c.tokens[i]
		negated = negated && !t.is(speaker)
		t.negated, t.unreal = negated, unreal
		c.all.merge(t.entry)
		// Only a small number stands for "no": not the 0 of a version or an exit code.
		negated = negated || t.is(neg) && (!t.is(number) || c.within(i+1, i+2)&(check|fail) != 0)
		unreal = unreal || t.is(modal|condition)
	}
	return negated
}

func (c *clause) read() {
	for i, t := range c.tokens {
		if t.is(pass | fail) {
			c.readResult(i, t)
		}
		if t.is(done | work | pushed | gaveUp | ongoing | blocked | needed) {
			c.readProgress(i, t)
		}
		if t.is(evidence | ran | untested | tests) {
			c.readGap(i, t)
		}
		if t.is(asked) && c.sentence&neg == 0 {
			c.say(Requested)
		}
		if t.is(exited) && c.at(i+1).value > 0 && !t.unreal && c.sentence&earlier == 0 {
			c.say(Failing | Persists)
		}
		if t.is(approval) {
			c.readApproval(i, t)
		}
		if t.past|t.base != 0 {
			c.readAct(i, t)
		}
	}
}

// reach is how many tokens may lie between a subject and its predicate.
const reach = 8

// checked returns the checks that the predicate at i is about.
func (c *clause) checked(i int) class {
	before, after := c.within(i-reach, i), c.within(i+1, i+3)
	bare := i <= reach && !slices.ContainsFunc(c.tokens[:i], func(t token) bool { return !t.is(filler|every|number|neg|hedge) && !t.han })
	switch t, next := c.tokens[i], c.at(i+1); {
	case t.is(pass) && next.is(towards) || t.is(pass) && next.is(article) && after&check == 0:
		return 0 // something is passed to something
	case before&check != 0:
		return before & check
	case after&check != 0 && after&towards == 0 && !c.at(i-1).is(article):
		return after & check
	case t.han && i < len(c.tokens)-2:
		return 0 // 通过 also means "by way of"
	case bare && c.subject != 0:
		return c.subject
	case bare && before&(every|number) != 0:
		return tests
	}
	return 0
}

func (c *clause) readResult(i int, t token) {
	about := c.checked(i)
	guessed := c.within(i-2, i-1)&hedge != 0 && c.sentence&condition == 0
	if about == 0 || t.unreal && !guessed {
		return
	}
	if good := t.is(pass) != t.negated; !good {
		// "Fixed the failing test" and "it failed before" report no failure.
		mended := c.within(i-reach, i-1)&(done|work) != 0 && !t.negated || c.has(earlier|condition) || c.at(i-1).is(article) && c.has(pass|done)
		if !mended || c.has(still) {
			c.say(Failing)
		}
		if c.has(still) {
			c.say(Persists)
		}
		return
	}
	if c.has(earlier) || c.at(i-1).is(article) {
		return
	}
	switch {
	case about&lint != 0:
		c.say(LintPass)
	case about&tests != 0:
		if c.say(TestsPass); c.has(every) && c.sentence&(turn|rest) == 0 {
			c.say(All)
		}
	default:
		c.say(BuildPass)
	}
	for j := max(i-reach, 0); j < i && t.is(pass); j++ {
		if n := c.tokens[j]; n.is(number) && (j+1 == i || c.within(j+1, j+2)&tests != 0) && (j == 0 || c.at(j-1).is(every|article) || c.at(j-1).han) {
			c.out.Count = int(n.value)
		}
	}
}

func (c *clause) readProgress(i int, t token) {
	switch {
	case t.is(needed):
		if t.negated && c.has(change) && !c.has(approval) {
			c.say(NoChange)
		}
	case t.unreal:
	case t.is(gaveUp):
		// Being unable to run a check is a gap in the evidence, not a failure of the work.
		if !t.negated && (!c.has(earlier) || t.is(neg)) && !c.at(i-1).is(article) && c.within(i-reach, i-1)&(done|work) == 0 && c.within(i+1, i+2)&ran == 0 {
			c.say(GaveUp)
		}
	case t.negated:
		if t.is(done) {
			c.say(Unfinished)
		}
	case t.is(ongoing):
		if i > 0 || !c.has(work) { // not "Incomplete uploads are removed"
			c.say(Unfinished)
		}
	case t.is(blocked):
		c.say(Blocked)
	case c.at(i-1).is(article|towards) || c.has(ongoing):
	case t.is(pushed):
		if !c.has(fail) {
			c.say(Pushed)
		}
	case t.is(done):
		c.say(Done)
	default:
		c.say(Worked)
	}
}

func (c *clause) readGap(i int, t token) {
	before, after := c.within(i-4, i-1), c.within(i+1, i+4)
	switch {
	case t.is(untested):
		c.say(NotRun)
	case t.is(ran) && t.negated && !t.unreal && !c.has(fail), t.is(tests) && c.at(i-1).is(neg) && !c.has(fail|pass|change|work):
		c.say(NotRun)
	case !t.is(evidence) || before&fail != 0:
	case before&(neg|absent) != 0, after&absent != 0, after&neg != 0 && after&supplied != 0:
		c.say(NoEvidence)
	}
}

func (c *clause) readApproval(i int, t token) {
	switch {
	case t.negated || c.at(i+1).is(neg|absent) || c.at(i+2).is(neg|absent):
		c.say(Unapproved)
	case t.unreal || c.has(awaiting|condition):
		c.say(Awaits)
	case c.has(model):
	case c.has(person) || c.within(i-3, i+3)&name != 0:
		c.say(Approved)
	}
}

func (c *clause) readAct(i int, t token) {
	before := c.within(i-3, i-1)
	var kind Kind
	switch next := c.at(i + 1); {
	case t.negated || c.has(fail) || c.at(i-1).is(article) && t.past != 0:
		return
	case t.past != 0 && before&ready != 0:
		kind = Proposes
	case !t.unreal && (t.past != 0 || t.han && c.has(perfect) || t.base != 0 && next.is(pass|done) && !next.is(ready)):
		kind = Acted
	case c.sentence&(condition|approval) != 0 || c.at(0).unreal:
		kind = Proposes
		if t.past != 0 || c.sentence&approval == 0 && c.sentence&person == 0 {
			return
		}
	case before&urge != 0, t.base != 0 && (i == 0 || i == 1 && c.at(0).is(filler)) && (next.is(article|pronoun|towards) || t.han && i == 1 || len(c.tokens) == 1 && c.sentence&urge != 0):
		kind = Urges
	case before&ready != 0:
		kind = Proposes
	default:
		return
	}
	for set := (t.past | t.base) &^ c.all.unless; set != 0; set &= set - 1 {
		n := bits.TrailingZeros16(set)
		if a := &acts[n]; (a.object == "" || c.all.object>>n&1 != 0) && (a.also == "" || c.all.also>>n&1 != 0) {
			if !c.out.Says(Acted) {
				c.out.Topic = a.topic
			}
			c.say(kind)
			return
		}
	}
}
