package capture

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
)

// Shorter values, such as 1 or true, would mask ordinary output.
const shortestSecret = 6

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|private|cookie|webhook|key$|keys$|(^|_)(key|pass|pwd|auth|authorization|dsn|pat|jwt|salt)(_|$)`)
	// Some variables with such names only say where a secret is.
	placeName   = regexp.MustCompile(`(?i)^PWD$|^GOPRIVATE$|_(file|path|dir|sock)$`)
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`)
)

// Secrets are the values that must not be stored.
type Secrets struct {
	values  []string
	longest int
}

// SecretsOf finds the secrets of an environment: the values of variables whose
// names suggest one, and passwords inside URLs.
func SecretsOf(environ []string) (s Secrets) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if secretName.MatchString(name) && !placeName.MatchString(name) {
			s.add(value)
			for line := range strings.Lines(value) {
				s.add(strings.TrimSpace(line))
			}
		} else if found := urlPassword.FindStringSubmatch(value); found != nil {
			s.add(found[1])
		}
	}
	return s
}

func (s *Secrets) add(value string) {
	if len(value) < shortestSecret {
		return
	}
	for _, form := range []string{value, url.QueryEscape(value), base64.RawStdEncoding.EncodeToString([]byte(value))[:len(value)/3*4]} {
		s.values, s.longest = append(s.values, form), max(s.longest, len(form))
	}
}

// Mask replaces every byte of every secret with a star.
func (s Secrets) Mask(text string) string {
	masked := []byte(text)
	for _, value := range s.values {
		stars := strings.Repeat("*", len(value))
		for from := 0; ; from++ { // two copies may overlap
			i := strings.Index(text[from:], value)
			if i < 0 {
				break
			}
			from += i
			copy(masked[from:], stars)
		}
	}
	return string(masked)
}
