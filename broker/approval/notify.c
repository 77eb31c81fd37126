/*
 * stint-notify: shows the request on its stdin as a desktop notification, and prints the answer of the button
 * that is pressed. A program of its own, so that the holder of the keys loads no GLib for it.
 */
#include "common/json.h"
#include "common/text.h"

#include <gio/gio.h>
#include <glib-unix.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define SERVICE "org.freedesktop.Notifications"
#define OBJECT "/org/freedesktop/Notifications"
#define CALL_TIMEOUT_MS 10000
#define URGENCY_CRITICAL 2 /* It stays on the screen. */

/* Each answer and its label. Some desktops show only three. There is no "default": a stray click says
 * nothing. */
static const char *const buttons[] = {"no",           "No",  "once",           "Once", "run",
                                      "For this run", "15m", "For 15 minutes", NULL};

struct notification {
    GDBusConnection *bus;
    char *daemon; /* Its unique name, so that no other client of the bus can speak for it. */
    guint32 id;
    GMainLoop *loop;
};

static GVariant *call(const struct notification *notification, const char *method, GVariant *arguments,
                      const char *reply_type)
{
    return g_dbus_connection_call_sync(
        notification->bus, notification->daemon ? notification->daemon : SERVICE, OBJECT, SERVICE, method,
        arguments, G_VARIANT_TYPE(reply_type), G_DBUS_CALL_FLAGS_NONE, CALL_TIMEOUT_MS, NULL, NULL);
}

static void on_signal(UNUSED GDBusConnection *bus, const char *sender, UNUSED const char *object,
                      UNUSED const char *interface, const char *name, GVariant *arguments, void *data)
{
    struct notification *notification = data;
    guint32 id = 0;
    const char *answer = NULL;
    if (!text_equal(sender, notification->daemon))
        return;
    if (text_equal(name, "ActionInvoked") && g_variant_is_of_type(arguments, G_VARIANT_TYPE("(us)")))
        g_variant_get(arguments, "(u&s)", &id, &answer);
    else if (text_equal(name, "NotificationClosed") &&
             g_variant_is_of_type(arguments, G_VARIANT_TYPE("(uu)")))
        g_variant_get(arguments, "(uu)", &id, NULL);
    if (id != notification->id || !g_main_loop_is_running(notification->loop))
        return;
    if (answer)
        (void)puts(answer);
    g_main_loop_quit(notification->loop);
}

static gboolean on_unwanted(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static char *body_of(const json_t *request, bool markup)
{
    AUTO_BUF struct buf body = BUF(MIB);
    buf_printf(&body, "In %s", json_text_or(request, "place", ""));
    JSON_EACH (line, json_object_get(request, "lines"))
        buf_printf(&body, "\n%s", json_is_string(line) ? json_string_value(line) : "");
    if (json_text_at(request, "id"))
        buf_printf(&body, "\nA lasting answer covers %s.\nAll of it: stint approve",
                   json_text_or(request, "covers", ""));
    return markup ? g_markup_escape_text(buf_text(&body), -1) : g_strdup(buf_text(&body));
}

/* Finds the daemon, which the bus may have to start, and whether it reads markup. */
static int meet_daemon(struct notification *notification, bool *markup)
{
    g_autoptr(GVariant) abilities = call(notification, "GetCapabilities", NULL, "(as)");
    g_autoptr(GVariant) owner = g_dbus_connection_call_sync(
        notification->bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
        "GetNameOwner", g_variant_new("(s)", SERVICE), G_VARIANT_TYPE("(s)"), G_DBUS_CALL_FLAGS_NONE,
        CALL_TIMEOUT_MS, NULL, NULL);
    if (!abilities || !owner)
        return -1;
    g_autofree const char **names = NULL;
    g_variant_get(abilities, "(^a&s)", &names);
    *markup = text_in("body-markup", names);
    g_variant_get(owner, "(s)", &notification->daemon);
    g_dbus_connection_signal_subscribe(notification->bus, notification->daemon, SERVICE, NULL, OBJECT, NULL,
                                       G_DBUS_SIGNAL_FLAGS_NONE, on_signal, notification, NULL);
    return 0;
}

static int show(struct notification *notification, const json_t *request)
{
    bool markup = false;
    if (meet_daemon(notification, &markup) < 0)
        return -1;
    g_autofree char *summary = g_strdup_printf("stint: %s", json_text_or(request, "title", ""));
    g_autofree char *body = body_of(request, markup);
    g_autoptr(GVariant) reply =
        call(notification, "Notify",
             g_variant_new("(susss@as@a{sv}i)", "stint", 0, "dialog-question", summary, body,
                           g_variant_new_strv(buttons, json_text_at(request, "id") ? -1 : 0),
                           g_variant_new_parsed("{'urgency': <%y>}", URGENCY_CRITICAL), 0),
             "(u)");
    if (reply)
        g_variant_get(reply, "(u)", &notification->id);
    return reply ? 0 : -1;
}

int main(void)
{
    static struct notification notification;
    json_setup();
    json_auto_t *request = json_read_fd(STDIN_FILENO, MIB);
    notification.loop = g_main_loop_new(NULL, FALSE);
    g_unix_signal_add(SIGTERM, on_unwanted, notification.loop);
    notification.bus = request ? g_bus_get_sync(G_BUS_TYPE_SESSION, NULL, NULL) : NULL;
    if (!notification.bus || show(&notification, request) < 0)
        return EXIT_FAILURE;
    if (!json_text_at(request, "id"))
        return EXIT_SUCCESS;

    /* The broker says when the request is over, unless it is killed. */
    g_timeout_add_seconds((guint)json_number_at(request, "timeout") + 1, on_unwanted, notification.loop);
    g_main_loop_run(notification.loop);
    g_autoptr(GVariant) closed =
        call(&notification, "CloseNotification", g_variant_new("(u)", notification.id), "()");
    return EXIT_SUCCESS;
}
