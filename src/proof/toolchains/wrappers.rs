//! Scripts that stand in for programs that would not work under Landlock as they are.

use std::path::Path;

use super::toolchain::SYSTEM_PATH;
use crate::proof::copies::{Entry, Files};

/// Stands in for `cc` where a mode cannot be changed. GNU's linker makes its output executable only
/// after writing it, whereas a copy of an executable file is executable from the start.
const COMPILER_WRAPPER: &str = r#"#!/bin/sh
COMPILER "$@" || exit
output= previous=
for argument; do
    [ "$previous" = -o ] && output=$argument
    previous=$argument
done
if [ -f "$output" ] && [ ! -x "$output" ]; then
    cp "$0" "$output.new" && cat "$output" > "$output.new" && mv -f "$output.new" "$output"
fi
"#;

/// The variable also reaches the processes that Node starts by its own path.
const NODE_WRAPPER: &str = r#"#!/bin/sh
export NODE_OPTIONS="--require \"${0%/*}/memory-usage.cjs\" $NODE_OPTIONS"
exec "${0%/*}/node-itself" "$@"
"#;

/// `process.memoryUsage` throws if it cannot read `/proc/self`, and Vitest then waits forever for
/// its workers.
const MEMORY_USAGE: &str = r#"try {
  process.memoryUsage();
} catch {
  const rss = () => process.resourceUsage().maxRSS * 1024;
  process.memoryUsage = () => {
    const heap = require("v8").getHeapStatistics();
    return {
      rss: rss(),
      heapTotal: heap.total_heap_size,
      heapUsed: heap.used_heap_size,
      external: heap.external_memory,
      arrayBuffers: 0,
    };
  };
  process.memoryUsage.rss = rss;
}
"#;

pub fn wrap_compilers(tools: &mut Files) {
    for name in ["cc", "gcc", "c++", "g++"] {
        let mut paths = SYSTEM_PATH.iter().map(|folder| format!("{folder}/{name}"));
        if let Some(compiler) = paths.find(|path| Path::new(path).exists()) {
            let wrapper = COMPILER_WRAPPER.replace("COMPILER", &compiler);
            tools.insert(name.into(), Entry::file(wrapper, true));
        }
    }
}

pub fn wrap_node(tools: &mut Files) {
    if let Some(node) = tools.remove("node") {
        tools.insert("node-itself".into(), node);
        tools.insert("node".into(), Entry::file(NODE_WRAPPER, true));
        tools.insert("memory-usage.cjs".into(), Entry::file(MEMORY_USAGE, false));
    }
}
