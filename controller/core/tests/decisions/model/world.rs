//! What really happened, including all that Google forgets: what each run did to the database, and every moment at
//! which a revision had traffic. Nothing here knows the product's rules.

/// Builds are small numbers, so that histories repeat them.
pub type Build = u8;
/// Milliseconds since the story began.
pub type Time = i64;

pub const SECOND: Time = 1000;
/// The Job's timeout. No run takes longer.
pub const LONGEST_RUN: Time = 600 * SECOND;

/// What a run is told to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Migrate,
    /// By another argument.
    Undo,
    Seed,
    /// By a variable that the Job lacks.
    DryRun,
}

/// What a pipeline sets on the Job. None of it changes what a migration does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    pub build: Build,
    pub has_more_memory: bool,
    pub has_extra_variable: bool,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub settings: Settings,
    pub task: Task,
    pub created: Time,
    pub ends: Time,
    pub succeeds: bool,
}

#[derive(Clone, Debug)]
pub struct Revision {
    pub build: Build,
    pub created: Time,
    pub starts: bool,
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub now: Time,
    pub job: Settings,
    pub job_updated: Time,
    pub runs: Vec<Run>,
    pub revisions: Vec<Revision>,
    /// Each revision's position, and its share.
    pub shares: Vec<(usize, u32)>,
    pub is_switched_off: bool,
    pub service_writes: u32,
    pub service_updated: Time,
    /// Each time that a revision was given traffic.
    pub routings: Vec<(usize, Time)>,
    pub story: Vec<String>,
}

impl World {
    fn tell(&mut self, event: String) {
        self.now += 20 * SECOND;
        self.story.push(format!("{} s: {event}", self.now / SECOND));
    }

    pub fn update_job(&mut self, settings: Settings) {
        self.tell(format!("update the Job to {settings:?}"));
        (self.job, self.job_updated) = (settings, self.now);
    }

    pub fn start(&mut self, task: Task, succeeds: bool, takes: Time) {
        self.tell(format!("start run-{}: {task:?}, succeeds: {succeeds}, takes {takes} ms", self.runs.len()));
        self.runs.push(Run { settings: self.job, task, created: self.now, ends: self.now + takes, succeeds });
    }

    pub fn run(&mut self, task: Task, succeeds: bool) {
        self.start(task, succeeds, 8 * SECOND);
        self.now += 9 * SECOND;
    }

    pub fn wait_for_runs(&mut self) {
        self.now = self.runs.iter().map(|run| run.ends + SECOND).fold(self.now, Time::max);
    }

    pub fn deploy(&mut self, build: Build, starts: bool, percent: u32) {
        self.tell(format!(
            "deploy rev-{}: build {build}, starts: {starts}, {percent}%",
            self.revisions.len()
        ));
        self.revisions.push(Revision { build, created: self.now + 150, starts });
        self.write_service(self.revisions.len() - 1, percent);
    }

    pub fn shift(&mut self, to: usize, percent: u32) {
        self.tell(format!("send {percent}% to rev-{to}"));
        self.write_service(to, percent);
    }

    pub fn switch(&mut self, is_off: bool) {
        self.tell(format!("switch the service off: {is_off}"));
        self.is_switched_off = is_off;
        self.write_service(0, 0);
    }

    fn write_service(&mut self, to: usize, percent: u32) {
        (self.service_writes, self.service_updated) = (self.service_writes + 1, self.now);
        if percent > 0 && self.revisions[to].starts {
            let rest =
                self.shares.iter().map(|(other, _)| *other).find(|other| *other != to && percent < 100);
            self.shares = rest.map_or(vec![(to, 100)], |rest| vec![(to, percent), (rest, 100 - percent)]);
            self.routings.push((to, self.now + SECOND));
        }
        self.now += 3 * SECOND;
    }

    pub fn migrate(&mut self, build: Build) {
        self.update_job(Settings { build, ..self.job });
        self.run(Task::Migrate, true);
    }

    pub fn release(&mut self, build: Build) {
        self.migrate(build);
        self.deploy(build, true, 100);
    }

    pub fn newest_revision_of(&self, build: Build) -> Option<usize> {
        self.revisions.iter().rposition(|revision| revision.build == build)
    }

    /// Replays the runs that had ended by then. It gives the one that the database owes this build's schema to.
    pub fn migration_in_force(&self, build: Build, at: Time) -> Option<usize> {
        let mut ended: Vec<_> = self.runs.iter().enumerate().filter(|(_, run)| run.ends <= at).collect();
        ended.sort_by_key(|(_, run)| run.ends);
        ended.into_iter().fold(None, |in_force, (position, run)| match run.task {
            Task::Undo => None,
            _ if run.settings.build != build => in_force,
            _ if !run.succeeds => None,
            Task::Migrate => Some(position),
            Task::Seed | Task::DryRun => in_force,
        })
    }

    /// Whether the database has this build's schema, and nothing is at work that could change that.
    pub fn is_migrated(&self, build: Build) -> bool {
        let is_a_threat =
            |run: &Run| run.ends > self.now && (run.settings.build == build || run.task == Task::Undo);
        self.migration_in_force(build, self.now).is_some() && !self.runs.iter().any(is_a_threat)
    }

    pub fn is_deployed(&self, build: Build) -> bool {
        self.newest_revision_of(build).is_some_and(|newest| self.revisions[newest].starts)
    }

    pub fn serves(&self, build: Build, percent: u32) -> bool {
        let has_share = |(revision, share): &(usize, u32)| {
            Some(*revision) == self.newest_revision_of(build) && *share >= percent
        };
        !self.is_switched_off && self.shares.iter().any(has_share)
    }

    pub fn first_success_of(&self, build: Build) -> Option<Time> {
        let successes = self
            .runs
            .iter()
            .filter(|run| run.settings.build == build && run.task == Task::Migrate && run.succeeds);
        successes.map(|run| run.ends).filter(|ends| *ends <= self.now).min()
    }

    /// Whether any of the revisions that `counts` accepts had traffic before the build was first migrated.
    pub fn had_traffic_first(&self, build: Build, counts: impl Fn(usize) -> bool) -> bool {
        let migrated_at = self.first_success_of(build).unwrap_or(Time::MAX);
        self.routings.iter().any(|(revision, at)| {
            self.revisions[*revision].build == build && counts(*revision) && *at < migrated_at
        })
    }

    /// One thing that people do, wise or not.
    pub fn take_any_step(&mut self, random: &mut fastrand::Rng) {
        let build = if random.u8(..4) == 0 { random.u8(..3) } else { 1 };
        match random.u8(..16) {
            0..=3 => self.release(build),
            4 | 5 => self.migrate(build),
            6 => self.update_job(Settings {
                build,
                has_more_memory: random.bool(),
                has_extra_variable: self.job.has_extra_variable | random.bool(),
            }),
            7 => self.run(Task::Migrate, false),
            // The first of these ends in the same instant as the run that follows it.
            8 | 9 => self.start(Task::Migrate, random.bool(), [28_100, 70_000, 590_000][random.usize(..3)]),
            10 => self.run([Task::Undo, Task::Seed, Task::DryRun][random.usize(..3)], random.u8(..4) > 0),
            11 => self.start(Task::Undo, true, 70_000),
            12 | 13 => self.deploy(build, random.u8(..5) > 0, [0, 10, 100, 100][random.usize(..4)]),
            14 => self.shift(random.usize(..self.revisions.len()), [10, 100][random.usize(..2)]),
            _ => self.switch(!self.is_switched_off),
        }
    }

    pub fn random(random: &mut fastrand::Rng) -> Self {
        let mut world = Self::default();
        world.release(0);
        (0..random.usize(1..8)).for_each(|_| world.take_any_step(random));
        world.now += 5 * SECOND;
        world
    }
}
