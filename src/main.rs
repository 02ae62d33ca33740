fn main() -> std::process::ExitCode {
    agentos::sandbox::run_helper_if_asked();
    agentos::tools::web::run_reader_if_asked();
    agentos::cli::main()
}
