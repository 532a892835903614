//! The order of FIFO dead letters.

use nixie_core::action::command::{Action, Pace, Resend};
use nixie_core::record::Refusal;
use nixie_core::time::MINUTE;
use nixie_engine::operator::in_sending_order;
use nixie_engine::ports::{Expect, Put, Table};
use nixie_tests::world::{World, job_at_rest, resend};

use super::dead_letters::{Pair, in_group};
use super::previews;

/// With the ids of one group's dead letters, whose bodies hold their numbers.
pub async fn line(length: usize) -> (World, Pair, Vec<String>) {
    let world = World::new("").await;
    let pair = Pair::new(&world, "pallets.fifo");
    for n in 0..length {
        pair.send(&world, in_group(&format!(r#"{{"n":{n},"v":0}}"#), "g")).await;
    }
    let ids = pair.dead_letter(&world).await;
    (world, pair, ids)
}

fn returned(world: &World, pair: &Pair) -> Vec<u64> {
    let number = |body: &str| serde_json::from_str::<serde_json::Value>(body).unwrap()["n"].as_u64().unwrap();
    pair.messages(world).iter().map(|message| number(&message.body)).collect()
}

fn out_of_order() -> Action {
    Action::Resend(Resend { out_of_order: true, ..Resend::default() })
}

#[tokio::test(start_paused = true)]
async fn one_further_back_is_edited_in_place_and_passes_the_others_only_by_choice() {
    let (world, pair, ids) = line(5).await;
    let behind = Refusal::OutOfOrder { ahead: ids[2].clone() };
    assert_eq!(world.act(&ids[3], resend(&[])).await.unwrap_err(), behind.into());
    world.act(&ids[3], Action::Edit(resend(&[("$.v", "1")]).resend().unwrap().clone())).await.unwrap();
    assert!(pair.messages(&world).is_empty());
    world.act(&ids[4], out_of_order()).await.unwrap();

    let job = world.start_job("", resend(&[]), Pace::default()).await;
    assert_eq!(job_at_rest(&world.operator, &job, MINUTE).await.succeeded, 4);
    assert_eq!((returned(&world, &pair), &*pair.messages(&world)[4].body), (vec![4, 0, 1, 2, 3], r#"{"n":3,"v":1}"#));
}

#[tokio::test(start_paused = true)]
async fn a_note_stops_nothing_and_any_skipped_message_holds_the_rest() {
    for action in [resend(&[]), out_of_order()] {
        let (world, pair, ids) = line(60).await;
        let targets = in_sending_order(&world.list("").await);
        world.act(&ids[20], Action::Note).await.unwrap();
        world.act(&ids[30], Action::Archive).await.unwrap();
        for change in [Action::Archive, Action::Restore] {
            world.act(&ids[40], change).await.unwrap();
        }
        let job = world.operator.start_job(&targets, action, "", Pace::default(), "").await.unwrap();
        let job = job_at_rest(&world.operator, &job, MINUTE).await;
        assert_eq!((returned(&world, &pair), job.skipped.total()), ((0..30).chain(31..40).collect(), 21));
    }
}

#[tokio::test(start_paused = true)]
async fn a_preview_knows_which_will_have_gone_first() {
    let (world, _, ids) = line(120).await;
    let previews = previews(&world, &format!("-id:{}", ids[70]), resend(&[])).await;
    let going: Vec<_> = previews.iter().filter(|preview| preview.outcome.is_ok()).map(|it| it.id.clone()).collect();
    assert_eq!(going, ids[..70]);
}

#[tokio::test(start_paused = true)]
async fn one_that_is_restored_after_later_ones_have_gone_needs_a_choice() {
    let (world, pair, ids) = line(3).await;
    for (id, action) in [(0, Action::Archive), (0, Action::Restore), (0, resend(&[])), (1, Action::Archive)] {
        world.act(&ids[id], action).await.unwrap();
    }
    world.act(&ids[2], resend(&[])).await.unwrap();
    world.act(&ids[1], Action::Restore).await.unwrap();
    assert_eq!(world.act(&ids[1], resend(&[])).await.unwrap_err(), Refusal::Overtaken.into());
    world.act(&ids[1], out_of_order()).await.unwrap();
    assert_eq!(returned(&world, &pair), [0, 2, 1]);
}

#[tokio::test(start_paused = true)]
async fn one_that_fails_again_is_still_in_front() {
    let (world, pair, ids) = line(2).await;
    world.act(&ids[0], resend(&[])).await.unwrap();
    let again = pair.dead_letter(&world).await.remove(0);
    assert_eq!(world.act(&ids[1], resend(&[])).await.unwrap_err(), Refusal::OutOfOrder { ahead: again }.into());
}

#[tokio::test(start_paused = true)]
async fn the_sweep_lines_up_what_format_1_stored() {
    let (world, _, ids) = line(2).await;
    for mut item in world.stack.table.items() {
        let mut data: serde_json::Value = serde_json::from_str(&item.data).unwrap();
        data.as_object_mut().unwrap().remove("queue");
        item.data = data.to_string();
        let is_line = item.key.partition.starts_with("line#");
        let put = if is_line { Put::removal(item.key) } else { Put::new(item, Expect::Anything) };
        world.stack.table.put(&[put]).await.unwrap();
    }
    assert!(previews(&world, &format!("id:{}", ids[1]), resend(&[])).await[0].outcome.is_ok());
    world.pass(MINUTE * 2).await;
    assert!(
        matches!(world.act(&ids[1], resend(&[])).await, Err(error) if error.to_string().contains("earlier message"))
    );
}
