//! The root package's build script: lets the examples find libtorch when run without cargo.

fn main() {
    println!("cargo::rerun-if-changed=scripts/rpath.rs");
    if let Ok(folder) = std::env::var("DEP_NAIKAN_LIBTORCH_DIR") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
