//! A model of Cloud Run that was written apart from this project, and that asks the binary itself.

use super::*;

fn finds_nothing_wrong(seed: u32) {
    let desk = Desk::default();
    let mut model = desk.command("python3");
    model.arg(reference("tools/release_model")).arg(binary::path()).args([
        "--stories",
        "5000",
        "--seed",
        &seed.to_string(),
    ]);
    Ran::of(&mut model).exits(0, "20 of 20 honest pipelines are proven");
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn it_finds_nothing_wrong_with_three_seeds() {
    std::thread::scope(|scope| {
        [1, 2, 3].map(|seed| scope.spawn(move || finds_nothing_wrong(seed))).map(|seed| seed.join().unwrap())
    });
}
