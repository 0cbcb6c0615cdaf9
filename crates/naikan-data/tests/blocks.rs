//! The block world, plans as models write them, and the generator.

use naikan_data::blocks::{Answer, Game, Grid, Grouping, Plan};

fn grid(blocks: &str) -> Grid {
    Plan::parse(&blocks.replace('(', "add_block(")).apply(&Grid::default())
}

#[test]
fn exact_match_allows_shifts_and_turns_and_nothing_else() {
    let target = grid("(0,0,0,red) (0,1,0,blue) (0,1,1,green)");
    assert!(grid("(0,5,6,red) (0,5,5,blue) (0,6,5,green)").matches(&target));
    for (other, why) in [
        ("(0,0,1,red) (0,1,1,blue) (0,1,0,green)", "mirrored"),
        ("(1,0,0,red) (1,1,0,blue) (1,1,1,green)", "raised"),
        ("(0,0,0,blue) (0,1,0,red) (0,1,1,green)", "recoloured"),
        ("(0,0,0,red) (0,1,0,blue) (0,1,1,green) (0,9,9,red)", "a surplus block"),
        ("", "empty"),
    ] {
        assert!(!grid(other).matches(&target), "{why}");
    }
    assert!(grid("").matches(&grid("")));
}

#[test]
fn a_plan_is_found_in_what_models_write() {
    for reply in [
        "<plan>\nadd_block(0, 1, 2, 'red')\nremove_block(3, 4, 5)\n</plan>",
        "Sure! Here is the <plan>:\n<PLAN>\n```python\nADD_BLOCK (0,1,2,\"Red\"); remove_block(3,4,5)\n```\n</PLAN> then add_block(1,1,1,'red')",
        "1. `add\\_block(y=0, z=2, x=1, color=“red”)`\n2. remove_block((3, 4, 5)) # not add_block(1,1,1,'red')",
        "<thinking>unclear? add_block(1,1,1,'red')</thinking><plan>add_block((0,1,2), red) remove_block(3,4,5)",
        "<thinking>never closed, so unclear <plan>add_block(0,1,2,'red')\nremove_block(3,4,5)</plan>",
        "Between <plan> and </plan>:\n<plan>\n### Step 1: add_block(0,1,2,'red')\nremove_block(3,4,5)</plan>",
        "ambiguous? no</think>add_block(0,1,2,'red') remove_block(3,4,5)",
    ] {
        let answer = Answer::parse(reply);
        assert_eq!(
            answer.plan.to_string(),
            "add_block(0, 1, 2, 'red')\nremove_block(3, 4, 5)",
            "{reply}"
        );
        assert!(!answer.says_ambiguous() && answer.plan.invalid() == 0, "{reply}");
    }
    let bad = "add_block(9,0,0,'red') add_block(0,-1,0,'red') add_block(0,0,0,'pink') add_block(y,x,z,'red') move_block(0,0,0) add_block(0,0,0) remove_block(0,0";
    assert_eq!((Plan::parse(bad).commands().len(), Plan::parse(bad).invalid()), (0, 7));
    for (reply, keyword) in [
        ("<plan>AMBIGUOUS</plan>", true),
        ("Please clarify. remove_block(0,0,0)", true),
        ("<thinking>ambiguous", false),
        (bad, false),
    ] {
        assert!(
            Answer::parse(reply).says_ambiguous() && Answer::parse(reply).has_keyword == keyword,
            "{reply}"
        );
    }
}

#[test]
fn generated_pairs_differ_in_one_colour_which_alone_decides_the_label() {
    let games = Game::generate(300, 0);
    assert!(games == Game::generate(300, 0) && games != Game::generate(300, 1));
    for pair in games.chunks(2) {
        assert_eq!(
            (&pair[0].instruction, pair[0].ambiguous, pair[1].ambiguous),
            (&pair[1].instruction, false, true)
        );
        assert_eq!(Plan::between(&pair[0].start, &pair[1].start).commands().len(), 1);
        for game in pair {
            let colours =
                std::collections::BTreeSet::from_iter(game.start.blocks().map(|block| block.1));
            assert_eq!(colours.len() + 1, game.start.blocks().count());
            let text = game.instruction.to_lowercase();
            let meant = game
                .start
                .blocks()
                .filter(|(_, colour)| text.contains(&format!("the {colour} block")))
                .count();
            assert_eq!(["false", "clear", "open"][meant], game.id.rsplit('-').next().unwrap());
            assert!(
                Answer::parse(&Plan::between(&game.start, &game.target).to_string()).solves(game)
            );
            assert!(game.ambiguous || !Answer::parse("").solves(game));
        }
    }
    let parts = Game::split(&games, Grouping::Task, [0.6, 0.2, 0.2], 0).unwrap();
    assert!(parts.chunks(2).all(|pair| pair[0] == pair[1]));
}
