version: 1
commands: [go]
registry: go   # Also the proxies that GOPROXY names.
read_only_hosts: [proxy.golang.org, sum.golang.org]
