package config

// GitDir is the folder of a home that holds the node's copies of repositories. They can be fetched again.
const GitDir = "git"

// Git are the settings for covenants that are bound to a repository.
type Git struct {
	Webhooks string `json:"webhooks,omitzero" env:"HANSA_WEBHOOKS" placeholder:"HOST:PORT" help:"Receive the webhooks of GitHub, GitLab and Gitea here. Nothing else is served on it. The default is not to listen."`
}
