pub fn run(_: bool) -> bool {
    false
}
