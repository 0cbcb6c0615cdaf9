use naikan_logic::{English, Notation, Statement};

use crate::{assert_fails, formula};

/// Lines of `sentence = formula`.
fn table(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.trim().split_once(" = "))
}

#[test]
fn the_fragment_is_read() {
    let cases = "
        All otters are mammals. = ∀x (Otter(x) → Mammal(x))
        Every otter swims. = ∀x (Otter(x) → Swims(x))
        Each wolf has a den = ∀x (Wolf(x) → ∃y (Den(y) ∧ Has(x, y)))
        No mice can fly. = ¬∃x (Mouse(x) ∧ CanFly(x))
        Some geese aren't grey. = ∃x (Goose(x) ∧ ¬Grey(x))
        Not all cherries are sweet. = ¬∀x (Cherry(x) → Sweet(x))
        There is a lake in Peru. = ∃x (Lake(x) ∧ In(x, peru))
        There are no purple cows. = ¬∃x (Cow(x) ∧ Purple(x))
        Herons eat frogs. = ∀x (Heron(x) → EatsFrogs(x))
        Only birds have feathers. = ∀x (HasFeathers(x) → Bird(x))
        A violin is an instrument. = ∀x (Violin(x) → Instrument(x))
        A dog barked. = ∃x (Dog(x) ∧ Barked(x))
        Ana de la Cruz admires the Bank of Japan. = Admires(ana_de_la_cruz, bank_of_japan)
        James was born in Oslo in 1980. = WasBornInIn(james, oslo, 1980)
        Ann did not buy a boat. = ¬∃x (Boat(x) ∧ Bought(ann, x))
        Bo is a former senator. = FormerSenator(bo)
        Bo needs a unicorn. = NeedsAUnicorn(bo)
        Every student likes every teacher. = ∀x (Student(x) → ∀y (Teacher(y) → Likes(x, y)))
        Everyone loves someone. = ∀x (Person(x) → ∃y (Person(y) ∧ Loves(x, y)))
        All songs that Mia listens to are sad. = ∀x (Song(x) ∧ ListensTo(mia, x) → Sad(x))
        All clocks made in Bern run fast. = ∀x (Clock(x) ∧ MadeIn(x, bern) → RunsFast(x))
        No bird without wings flies. = ¬∃x ((Bird(x) ∧ ¬HasWings(x)) ∧ Flies(x))
        All cats and dogs are pets. = ∀x (Cat(x) ∨ Dog(x) → Pet(x))
        Ann and Bo speak Thai or Lao. = (Speaks(ann, thai) ∨ Speaks(ann, lao)) ∧ (Speaks(bo, thai) ∨ Speaks(bo, lao))
        Ann is either a pilot or a nurse. = Pilot(ann) ⊕ Nurse(ann)
        Ann is either red, blue, or pink. = (Red(ann) ∨ Blue(ann) ∨ Pink(ann)) ∧ ¬(Red(ann) ∧ Blue(ann)) ∧ ¬(Red(ann) ∧ Pink(ann)) ∧ ¬(Blue(ann) ∧ Pink(ann))
        Ann neither sings nor dances. = ¬(Sings(ann) ∨ Dances(ann))
        Ann is not a cat or a dog. = ¬(Cat(ann) ∨ Dog(ann))
        Ann is good at chess and biology. = GoodAtChessAndBiology(ann)
        Tofu is made and sold in Kobe. = MadeIn(tofu, kobe) ∧ SoldIn(tofu, kobe)
        All ducks can swim and fly. = ∀x (Duck(x) → CanSwim(x) ∧ CanFly(x))
        Ann must walk or drive. = MustWalkOrDrive(ann)
        Ann must not smoke. = MustNotSmoke(ann)
        If something is unstable, it is kinetic. = ∀x (Unstable(x) → Kinetic(x))
        If someone sings, then he/she is happy. = ∀x (Person(x) ∧ Sings(x) → Happy(x))
        If someone is a nurse, they wash their hands. = ∀x (Nurse(x) → WashesTheirHands(x))
        If someone sings, Bo wakes. = ∃x (Person(x) ∧ Sings(x)) → Wakes(bo)
        If a farmer owns a donkey, he feeds it. = ∀x ∀y (Farmer(x) ∧ Donkey(y) ∧ Owns(x, y) → Feeds(x, y))
        Every farmer who owns a donkey feeds it. = ∀x ∀y (Farmer(x) ∧ Donkey(y) ∧ Owns(x, y) → Feeds(x, y))
        If it rains, the ground is wet. = Rains(it) → Wet(ground)
        Bo walks unless he is tired. = ¬Tired(bo) → Walks(bo)
        Bo wins only if Ann loses. = Wins(bo) → Loses(ann)
        It is not true that some cats bark. = ¬∃x (Cat(x) ∧ Barks(x))
        If Mary sings to John, he is happy. = SingsTo(mary, john) → Happy(john)
        If John owns a car, it is red. = ∀x (Car(x) ∧ Owns(john, x) → Red(x))
        If something is a fern, it needs rain. = ∀x (Fern(x) → NeedsRain(x))
        If a cat sleeps, it is night. = ∃x (Cat(x) ∧ Sleeps(x)) → Night(it)
        Wumpuses are tumpuses. = ∀x (Wumpus(x) → Tumpus(x))
        Every rose or tulip is a flower. = ∀x (Rose(x) ∨ Tulip(x) → Flower(x))
        All blickets glorp wugs. = ∀x (Blicket(x) → GlorpsWugs(x))
        Bo sings iff Ann dances. = Sings(bo) ↔ Dances(ann)
        All calm, proud things are wise. = ∀x (Calm(x) ∧ Proud(x) → Wise(x))
        Daxy, round people sing. = ∀x (Person(x) ∧ Daxy(x) ∧ Round(x) → Sings(x))
        Owls hoot, dogs bark, and cats purr. = ∀x (Owl(x) → Hoots(x)) ∧ ∀x (Dog(x) → Barks(x)) ∧ ∀x (Cat(x) → Purrs(x))
        Every potter makes many bowls. = ∀x (Potter(x) → MakesManyBowls(x))
        All monks often pray. = ∀x (Monk(x) → OftenPrays(x))
        Goats that need shelter thrive in barns. = ∀x (Goat(x) ∧ NeedsShelter(x) → ThrivesInBarns(x))
        Guests cannot smoke or drink. = ∀x (Guest(x) → ¬(CanSmoke(x) ∨ CanDrink(x)))
        Ann mixes oil and water. = MixesOilAndWater(ann)
        Ann hikes without a map or a torch. = HikesWithoutAMapOrATorch(ann)
        Some kites are lightweight. = ∃x (Kite(x) ∧ Lightweight(x))
        Neither Ann, Bo nor Eve is tall. = ¬(Tall(ann) ∨ Tall(bo) ∨ Tall(eve))
        All tenants shall pay rent. = ∀x (Tenant(x) → ShallPayRent(x))
        No wug is daxy. = ¬∃x (Wug(x) ∧ Daxy(x))";
    let wrong = table(cases).filter_map(|(sentence, expected)| match English.parse(sentence) {
        Ok(found) if found.formula().same_as(&formula(expected)) => None,
        found => Some(format!("{sentence} {:?}", found.map(|found| found.formula().to_string()))),
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

/// Lines of `sentence = words of the reason`.
#[track_caller]
fn assert_declined(cases: &str) {
    let wrong = table(cases).filter_map(|(sentence, words)| match English.parse(sentence) {
        Err(why) if why.to_string().contains(words) => None,
        found => Some(format!("{sentence} {:?}", found.map(|found| found.formula().to_string()))),
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_declined_sentence_says_why() {
    let cases = "
        All dogs are not wild. = ambiguous: it can mean
        Ann sings and dances or swims. = ambiguous: it can mean
        Ann and Bo are friends. = each of the subjects or about them together
        If a dog chases a cat, it runs. = \"it\" can refer to more than one thing
        If Ann likes Eve, she sings. = \"she\" can refer to more than one thing
        Dogs barked. = the bare plural may mean all or some
        A man is in the garden. = \"a\" may mean every or some
        Bo does not like some dogs. = inside the negation or outside it
        If no dog barks, it sleeps. = \"it\" refers to nothing
        If Bo is tall, Ann likes his hat. = need not refer to its own clause's subject
        No student passes unless they study. = a condition or a second quantifier
        Some student in every class is tall. = a condition or a second quantifier
        The mother of no student is sad. = holds a quantifier
        A red ball is in the box. = may mean every or some
        Certain dogs bark. = no meaning for the quantifier
        Dogs are rare. = the bare plural
        If someone loves Mary, she is happy. = can refer to more than one thing
        John sings and Mary dances or Bob runs. = ambiguous: it can mean
        John and Mary own a house. = about them together
        Whoever studies passes. = no meaning for
        If a song is old, the name of the song is long. = describes something quantified
        Most birds fly. = no meaning for \"Most\"
        Two dogs bark. = no meaning for \"Two\"
        Ann sings because Bo dances. = no meaning for \"because\"
        All pilots must walk or drive. = ambiguous
        Ann left when Bo arrived. = tells of a time
        Is Ann tall? = the character '?'
        Ann sings. Bo dances. = more than one sentence
        The of is a. = no subject and verb phrase";
    assert_declined(cases);
    assert_fails(English.parse(" "), "no words");
    assert_fails(English.parse(&"very ".repeat(61)), "more than 60 words");
}

#[test]
fn a_word_that_carries_logic_is_not_swallowed() {
    assert_declined(
        "
        All monks are brewers and vice versa. = no meaning for \"versa\"
        If Bo sings, Ann dances, and the other way round. = no meaning for \"the other way\"
        Bo sings as long as Ann dances. = no meaning for \"as long as\"
        Bo sings provided Ann dances. = as a conjunction
        Bo is glad even when Ann sings. = \"even\" before \"when\"
        Bo only sings if Ann dances. = \"only\" before \"if\"
        Bo wonders if Ann dances. = a question or a condition
        Bo says that Ann sings and Eve dances. = inside what follows \"says\"
        Cows eat nothing but feed. = no meaning for \"nothing but\"
        If Bo sings, Ann does too. = no meaning for \"does too\"
        If Bo sings, Ann does. = outside the fragment
        If Bo won, he would sing. = \"would\"
        Only Bo and Ann are poets. = outside the fragment
        Even Bo sings. = holds a quantifier
        All whales are NOT fish. = only in lower case
        No guest must smoke. = forbids
        Nuns do not eat meat and eggs. = one of the objects or each
        Perhaps Bo sings. = no meaning for \"Perhaps\"
        Luckily Bo sings. = outside the fragment
        Bo never sings or dances. = may reach over
        Guests must not smoke or drink. = may reach over
        Bo is a former poet and actor. = may reach over",
    );
}

#[test]
fn a_vague_subject_is_not_read_as_all() {
    assert_declined(
        "
        Most Swiss monks brew beer. = the quantifier in \"most Swiss monk\"
        Hundreds of owls sleep. = the quantifier in
        A majority of voters is tired. = the quantifier in
        The majority of voters are tired. = holds a quantifier
        Pupils in some schools wear hats. = the quantifier in
        Every third house is red. = no meaning for \"Every third\"
        Normally monks are calm. = outside the fragment
        Monks are generally calm. = can say how many
        Dogs tend to bark. = can say how many
        Dogs can be dangerous. = can say how many
        If someone is a monk, they are usually calm. = in how many cases
        Magnets attract each other. = together
        All pupils have the same teacher. = together
        Someone who steals is a thief. = may mean any
        A friend of Bo is a doctor. = may mean every or some
        A helmet must be worn. = may mean every or some
        Cats and dogs are enemies. = together
        Tigers live in India and Nepal. = together
        Bakers sell two million loaves. = together
        Mammals include whales. = or the kind
        Whales are the largest mammals. = or the kind
        All red and blue balls are toys. = one kind or two",
    );
}

#[test]
fn a_word_with_two_functions_is_declined_unless_the_sentence_settles_it() {
    assert_declined(
        "
        Seals that hunt fish nest near rocks. = may or may not be a verb
        Floods ruin crops and block roads. = what \"and\" joins
        Goats climb rocks and glorp ferns. = ambiguous
        Nuns do not eat meat or fish. = what \"or\" joins
        A violin is played with a bow or a pick. = what \"or\" joins
        Birds can fly and have feathers. = ambiguous
        Bo sings if Ann dances and Eve plays. = ambiguous
        Bo designs, builds and tests engines. = outside the fragment
        Farmers sell apples when they are ripe. = more than one thing",
    );
}

#[test]
fn formulas_from_elsewhere_are_said() {
    let cases = "
        Every owl eats mice. = ∀x (Owl(x) → EatMice(x))
        No NBA player is an hourly worker. = ¬∃x (NBAPlayer(x) ∧ HourlyWorker(x))
        Some doctor who lives in New York is rich. = ∃x (Doctor(x) ∧ LiveIn(x, newYork) ∧ Rich(x))
        Ann is either a student or a teacher. = Student(ann) ⊕ Teacher(ann)
        Not every bird can fly. = ¬∀x (Bird(x) → CanFly(x))";
    for (expected, text) in table(cases) {
        assert_eq!(
            English.say(&Statement::new(&formula(text)).unwrap()).as_deref(),
            Some(expected)
        );
    }
    let parsed = Notation::Nltk.parse("all x.(_dog(x) -> (True -> _bark(x)))").unwrap();
    assert_eq!(English.say(&Statement::new(&parsed).unwrap()).unwrap(), "Every dog barks.");
    for text in ["∀x ∃y (f(x) = y)", "A → B", "∃x (Dog(x) → Bark(x))"] {
        assert_eq!(English.say(&Statement::new(&formula(text)).unwrap()), None, "{text}");
    }
}
