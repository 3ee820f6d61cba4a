from trainer.plugin.discovery import own_version


def test_plugins_lists_packages_components_and_order(cli):
    result = cli("plugins")
    assert (result.status, result.err) == (0, "")
    assert f"layers (graph-trainer {own_version()})" in result.out
    assert "conv2d" in result.out
    order = result.out.partition("  expand:")[2]
    assert order.index("distribute") < order.index("flatten") < order.index("activation")


def test_it_works_with_all_of_our_plugins_switched_off(cli):
    result = cli("plugins", "--disable-plugin", "graph-trainer")
    assert result.status == 0
    assert f"commands (graph-trainer {own_version()})\n  switched off" in result.out
