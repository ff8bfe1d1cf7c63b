"""`go test`: plain, with -v or -json, and under gotestsum."""
