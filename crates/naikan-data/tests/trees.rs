//! Users' trees, as people save them.

use naikan_data::{Domain, Hierarchy, Relation};

const LEVELS: &str = "class,family,animal\nbird,owl,barn owl\nbird,owl,フクロウ\nbird,duck,teal\nfish,carp,\"koi, red\"\n";

fn read(content: impl AsRef<[u8]>) -> Result<Hierarchy, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    Hierarchy::read(file.path()).map_err(|error| error.to_string())
}

fn relations(content: impl AsRef<[u8]>) -> Vec<Relation> {
    read(content).unwrap().relations()
}

#[test]
fn every_form_gives_the_same_tree() {
    assert_eq!(read(LEVELS).unwrap().nodes_per_depth(), [1, 2, 3, 4]);
    let separated =
        |separator| LEVELS.replace(',', separator).replace(&format!("koi{separator}"), "koi,");
    let edges = "teal,duck\nduck,bird\nowl,bird\nbarn owl,owl\nフクロウ,owl\n\"koi, red\",carp\ncarp,fish\n";
    for form in [
        format!("\u{feff}{}", LEVELS.replace('\n', "\r\n")),
        format!("{LEVELS}bird,duck,NA\n"),
        format!("{LEVELS}NA,NA,NA\n"),
        separated(";"),
        separated("\t"),
        separated(" , "),
        format!("My animals,,\n,,\n{}", LEVELS.replace("\nfish", "\n\n,,\nfish")),
        "CLASS,Family,Animal\nbird,owl,barn  owl\n,,フクロウ\n,duck,teal\nfish,carp,\"koi, red\"".into(),
        format!("child,parent\n{edges}"),
        format!("Animals\n Child , PARENT \n{edges}bird,life\nfish,life\nlife,NA\n"),
        r#"{"life": {"bird": {"owl": ["barn owl", "フクロウ"], "duck": ["teal"]}, "fish": {"carp": "koi, red"}}}"#.into(),
        r#"[{"name": "bird", "children": [{"owl": ["barn owl", " フクロウ"]}, {"duck": [{"name": "teal"}]}]}, {"fish": {"carp": ["koi, red"]}}]"#.into(),
    ] {
        assert_eq!(relations(&form), relations(LEVELS), "{form}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(relations(utf16), relations(LEVELS));
}

#[test]
fn what_is_no_tree_is_refused_with_its_row() {
    for (content, words) in [
        ("child,parent\na,b\nb,c\nc,a\n", "row 4: a cycle: a > b > c > a"),
        ("child,parent\na,b\n\na,c\n", "row 4: `a` has two parents, `c` here and `b` in row 2"),
        ("top,low\nx,a\ny,a\n", "row 3: `a` has two parents"),
        ("child,parent\na,b\nb,root\n", "row 2: too few subtrees to split"),
        ("a,b,c\nx,y,z\nx,,w\n", "row 3: a level is empty"),
        ("a,b\nx,\"y\nz,w\n", "line 2: a quote mark is never closed"),
        ("class,animal,count\nbird,owl,3\nfish,koi,4\n", "column `count` holds numbers"),
        ("{\"a\": {\"b\": [1]}}", "line 1"),
        ("", "no header"),
        ("a,b\nBird,owl\nFish,eel\nbird,jay\n", "row 4: `bird` is also spelt `Bird`"),
        (
            "grandparent,parent,child\nx,a,1a\ny,b,1b\n",
            r#"the columns ["grandparent"] are not read"#,
        ),
        (r#"{"owl": "bird", "eel": "fish"}"#, "`owl` holds a text"),
        (r#"{"label": "life", "children": []}"#, "needs its name in `name`"),
    ] {
        let error = read(content).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    assert!(read(b"child,parent\n\x83\x74,b\n").unwrap_err().contains("line 2 is not valid UTF-8"));
    let chain: String = (0..200).map(|n| format!("n{},n{n}\n", n + 1)).collect();
    assert!(read(format!("child,parent\n{chain}")).unwrap_err().contains("deeper than 100"));
}

#[test]
fn the_written_trees_have_about_the_papers_size() {
    for domain in &Domain::bundled().unwrap()[1..] {
        let [classes, leaves] = domain.relations() else {
            panic!("{} has other depths", domain.name())
        };
        assert!(
            (18..=80).contains(&classes.triples().len())
                && (200..=400).contains(&leaves.triples().len())
        );
        assert_eq!(classes.ambiguous() + leaves.ambiguous(), 0);
        assert!(domain.source().contains("model-written"));
    }
}
