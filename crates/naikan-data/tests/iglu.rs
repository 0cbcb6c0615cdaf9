//! IGLU's join, on made-up files in upstream's layout.

use std::io::Write;
use std::path::Path;

use naikan_data::blocks::{Answer, Game, Grouping, Plan};

fn files() -> Vec<(String, String)> {
    let state = |blocks: &str| {
        format!(r#"{{"gameId": 19, "worldEndingState": {{"blocks": [{blocks}]}}, "tape": ""}}"#)
    };
    let target = |game: &str| {
        format!("data/target_world_states/builder-data/actionHit/{game}/{game}-step-action")
    };
    let row = |game, text, clear| {
        format!("CQ-game-{game},initial_world_states/builder-data/1-c7/step-4,{text},{clear}\n")
    };
    let rows = [
        row(10, "\"Add one, blue\"", "Yes"),
        row(10, "\"Add one, blue\"", "Yes"),
        row(2, "Do it", "No"),
        row(3, "No target", "No"),
    ];
    let dialogs = "PartitionKey,StepId,IsHITQualified,instruction,Answer4ClarifyingQuestion,ClarifyingQuestion\n\
        1-c7,3,True,,Red$$please,\n1-c7,1,True,Build,,\n1-c7,1,False,Spam,,\n1-c7,2,True,,,Colour?\n1-c7,4,True,,,Later\n";
    vec![
        (
            "data/clarifying_questions_train.csv".into(),
            format!(
                "GameId,InitializedWorldPath,InputInstruction,IsInstructionClear\n{}",
                rows.concat()
            ),
        ),
        ("data/initial_world_states/builder-data/1-c7/step-4".into(), state("[-5, 63, 2, 60]")),
        (target("game-10"), state("[-5, 63, 2, 91], [5, 71, -5, 86]")),
        (target("game-2"), state("")),
        ("data/dialogs.csv".into(), dialogs.into()),
    ]
}

fn from_folder(files: &[(String, String)]) -> Result<Vec<Game>, String> {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, text)| naikan_io::write_atomic(folder.path().join(name), text).unwrap());
    Game::read_iglu(&[folder.path()]).map_err(|error| error.to_string())
}

#[test]
fn the_join_maps_coordinates_colours_and_dialog() {
    let games = from_folder(&files()).unwrap();
    assert_eq!(
        Vec::from_iter(games.iter().map(|game| (&*game.id, game.ambiguous))),
        [("game-2", true), ("game-10", false)]
    );
    let game = &games[1];
    assert_eq!(
        (&*game.task, &*game.session, &*game.instruction),
        ("1-c7/step-4", "1-c7", "Add one, blue")
    );
    assert_eq!(serde_json::to_string(&game.target).unwrap(), r#"[[0,0,7,"red"],[8,10,0,"blue"]]"#);
    assert_eq!(
        game.dialog.as_ref().unwrap(),
        &["<Architect> Build", "<Builder> Colour?", "<Architect> Red\nplease"]
    );

    let (mut bare, file) = (
        from_folder(&files()[..4]).unwrap(),
        tempfile::NamedTempFile::with_prefix("turns").unwrap(),
    );
    assert!(bare[1].dialog.is_none() && Game::read_dialogs(&mut bare, file.path()).is_err());
    std::fs::write(file.path(), &files()[4].1).unwrap();
    Game::read_dialogs(&mut bare, file.path()).unwrap();
    assert_eq!(bare, games);
}

#[test]
fn archives_give_what_the_folder_does() {
    let folder = tempfile::tempdir().unwrap();
    let create = |name| std::fs::File::create(folder.path().join(name)).unwrap();
    let mut zip = zip::ZipWriter::new(create("a.zip"));
    let mut tar =
        tar::Builder::new(flate2::write::GzEncoder::new(create("a.tar.gz"), Default::default()));
    for (name, text) in files() {
        zip.start_file(&name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    tar.into_inner().unwrap().finish().unwrap();
    for name in ["a.zip", "a.tar.gz", ""] {
        assert_eq!(
            Game::read_iglu(&[folder.path().join(name)]).unwrap(),
            from_folder(&files()).unwrap()
        );
    }
    let bytes = std::fs::read(folder.path().join("a.tar.gz")).unwrap();
    create("a.tar.gz").write_all(&bytes[..bytes.len() / 2]).unwrap();
    assert!(Game::read_iglu(&[folder.path()]).unwrap_err().to_string().contains("a.tar.gz"));
}

#[test]
fn dialogs_are_read_as_r_saves_them_or_refused_by_row() {
    let with_dialogs = |text: String| {
        let mut files = files();
        files[4].1 = text;
        from_folder(&files)
    };
    let clean = files().remove(4).1;
    let from_r = |(number, line): (usize, &str)| {
        let cell = |text: &str| if text.is_empty() { "NA".into() } else { format!("\"{text}\"") };
        let row_name = if number == 0 { String::new() } else { format!("\"{number}\" ") };
        format!("{row_name}{}\n", Vec::from_iter(line.split(',').map(cell)).join(" "))
    };
    for form in [
        clean.lines().enumerate().map(from_r).collect(),
        clean.repeat(2),
        clean.replace("True,,Red", "True,NULL,Red"),
    ] {
        assert_eq!(with_dialogs(form), from_folder(&files()));
    }
    for (old, new, words) in [
        ("Build", "Build, then stop", "row 3 has more cells"),
        ("Colour?", "#NAME?", "row 5: `#NAME?` is a spreadsheet's error"),
        ("1-c7,2", ",2", "row 5: the PartitionKey is missing"),
        ("False", "Maybe", "row 4: IsHITQualified is `Maybe`"),
    ] {
        let error = with_dialogs(clean.replace(old, new)).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn broken_data_is_named() {
    let changed = |index: usize, old, new| {
        let mut files = files();
        files[index].1 = files[index].1.replacen(old, new, 1);
        from_folder(&files).unwrap_err()
    };
    assert!(changed(0, "Yes", "Maybe").contains("row 2: IsInstructionClear is `Maybe`"));
    assert!(changed(0, "blue", "red").contains("row 3: game-10 is listed twice"));
    assert!(changed(0, "step-4", "step-6").contains("step-6 was not found"));
    assert!(changed(0, "GameId", "Id").contains("no column `GameId`"));
    assert!(changed(1, "63", "62").contains("outside the world"));
    assert!(from_folder(&files()[1..]).unwrap_err().contains("no clarifying_questions_train.csv"));
}

#[test]
#[ignore = "needs IGLU's data in the folder NAIKAN_IGLU"]
fn the_real_data_gives_the_papers_counts() {
    let games = Game::read_iglu(&[Path::new(&std::env::var_os("NAIKAN_IGLU").unwrap())]).unwrap();
    let clear = Vec::from_iter(games.iter().filter(|game| !game.ambiguous));
    assert_eq!((games.len(), clear.len()), (6091, 5518));
    assert!(games.iter().all(|game| {
        Answer::parse(&Plan::between(&game.start, &game.target).to_string()).solves(game)
    }));
    assert_eq!(clear.iter().filter(|game| Answer::parse("").solves(game)).count(), 40);
    for grouping in [Grouping::Task, Grouping::Session] {
        let (parts, mut homes) = (
            Game::split(&games, grouping, [0.764, 0.122, 0.114], 0).unwrap(),
            std::collections::HashMap::new(),
        );
        assert!(
            games
                .iter()
                .zip(&parts)
                .all(|(game, part)| *homes.entry(game.group(grouping)).or_insert(part) == part)
        );
        println!(
            "{grouping:?}: {:?}",
            naikan_stats::group_indices(&parts).values().map(Vec::len).collect::<Vec<_>>()
        );
    }
}
