fn main() -> std::process::ExitCode {
    // Backtrace reports are for our own bugs. What a user can fix is a `Problem`.
    let _ = color_eyre::install();
    rollscope::cli::main()
}
