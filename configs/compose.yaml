# Four governors and an observer. Bring it up with `go run ./configs/devnet`,
# which builds the image, passes the invites and holds the votes. After that,
# plain compose commands work too.

x-node: &node
  image: ${HANSA_IMAGE:-hansa-devnet}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 20s
  healthcheck:
    test: [CMD, /hansa, ready]
    interval: 5s
    timeout: 3s
    retries: 3
    start_period: 30s

x-settings: &settings
  HANSA_API: 0.0.0.0:7420
  HANSA_LISTEN: /ip4/0.0.0.0/tcp/7421

services:
  node1:
    <<: *node
    environment:
      <<: *settings
      HANSA_OPERATOR: node1
      HANSA_ADVERTISE: /dns4/node1/tcp/7421
    ports: ["127.0.0.1:${PORT_1:-7431}:7420"]
    volumes: ["node1:/data"]
  node2:
    <<: *node
    environment:
      <<: *settings
      HANSA_OPERATOR: node2
      HANSA_ADVERTISE: /dns4/node2/tcp/7421
      HANSA_INVITE: ${INVITE_2:-}
    ports: ["127.0.0.1:${PORT_2:-7432}:7420"]
    volumes: ["node2:/data"]
  node3:
    <<: *node
    environment:
      <<: *settings
      HANSA_OPERATOR: node3
      HANSA_ADVERTISE: /dns4/node3/tcp/7421
      HANSA_INVITE: ${INVITE_3:-}
    ports: ["127.0.0.1:${PORT_3:-7433}:7420"]
    volumes: ["node3:/data"]
  node4:
    <<: *node
    environment:
      <<: *settings
      HANSA_OPERATOR: node4
      HANSA_ADVERTISE: /dns4/node4/tcp/7421
      HANSA_INVITE: ${INVITE_4:-}
    ports: ["127.0.0.1:${PORT_4:-7434}:7420"]
    volumes: ["node4:/data"]
  observer:
    <<: *node
    environment:
      <<: *settings
      HANSA_OPERATOR: observer
      HANSA_ADVERTISE: /dns4/observer/tcp/7421
      HANSA_INVITE: ${INVITE_5:-}
    ports: ["127.0.0.1:${PORT_5:-7435}:7420"]
    volumes: ["observer:/data"]

volumes:
  node1:
  node2:
  node3:
  node4:
  observer:
