fn main() -> std::process::ExitCode {
    jhalak::cli::main()
}
