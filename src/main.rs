fn main() {
    agentos::sandbox::run_helper_if_asked();
}
