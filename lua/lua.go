// Package lua holds idgate's Redis scripts, one file for each atomic
// operation. It is exported only so that idgate's other packages can embed
// them: use redisid, token, guard and lock instead.
//
// Every script is safe to run twice, because a command whose reply was lost
// is sent again.
package lua

import "embed"

// Files holds the scripts. Most run with common.lua in front of them, and
// those of keys with key_common.lua too.
//
//go:embed *.lua
var Files embed.FS
