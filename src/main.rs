fn main() -> std::process::ExitCode {
    swisscheese::main()
}
